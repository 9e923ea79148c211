#include "compiler/frontend/emitter.h"

#include <algorithm>

#include "compiler/frontend/composites.h"
#include "compiler/frontend/finishing/autocast.h"
#include "compiler/frontend/overloads.h"
#include "runtime/operator/registry.h"

namespace relight::frontend {

std::vector<TypePtr> types_of(Vars vars) {
  std::vector<TypePtr> types(vars.size());
  std::ranges::transform(vars, types.begin(), &Var::type);
  return types;
}

std::string CallArguments::str() const {
  std::string text;
  for (const Var* value : positional) text += fmt::format(", {}", value->type->str());
  for (const auto& [name, value] : keywords)
    text += fmt::format(", {}={}", name, value->type->str());
  return fmt::format("({})", text.erase(0, 2));
}

Var* Emitter::constant(Value value, TypePtr type) {
  return builder.constant(std::move(value), std::move(type));
}

Var* Emitter::truth(bool value) {
  Var*& shared = truths_[value ? 1 : 0];
  if (shared == nullptr) {
    Builder top(builder.graph().body()->head()->next());
    top.location = builder.location;
    shared = top.constant(value);
  }
  return shared;
}

Var* Emitter::cast(Var* value, const TypePtr& type) {
  // Named tuples may equal plain ones, but only they have fields.
  const bool is_same =
      *value->type == *type && value->type->fields().size() == type->fields().size();
  if (is_same) return value;
  Var* result = builder.value(NodeKind::cast, {value}, type);
  result->name = value->name;
  return result;
}

TypePtr Emitter::modest(TypePtr type) const {
  if (!is_modest(*type)) fail("this value's type is too large");
  return type;
}

Var* Emitter::tuple(Vars items, TypePtr type) {
  if (!type) type = modest(Type::tuple(types_of(items)));
  return builder.value(NodeKind::make_tuple, items, std::move(type));
}

std::vector<Var*> Emitter::items(Var* tuple) {
  const Node* maker = tuple->node();
  const std::vector<TypePtr>& types = tuple->type->elements();
  Node* unpack =
      maker->is(NodeKind::make_tuple) ? nullptr : builder.node(NodeKind::unpack_tuple, {tuple});
  std::vector<Var*> result(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    result[i] = unpack != nullptr ? unpack->add_output(types[i]) : cast(maker->input(i), types[i]);
  }
  return result;
}

Var* Emitter::list(Vars items, TypePtr element) {
  return builder.value(NodeKind::make_list, items, modest(Type::list(std::move(element))));
}

Var* Emitter::dict(Vars keys_and_values, TypePtr key, TypePtr value) {
  return builder.value(NodeKind::make_dict, keys_and_values,
                       modest(Type::dict(std::move(key), std::move(value))));
}

Var* Emitter::call(std::string_view name, Vars arguments) {
  return call(name, CallArguments{{arguments.begin(), arguments.end()}});
}

Var* Emitter::call(std::string_view name, const CallArguments& arguments) {
  if (Var* result = try_call(name, arguments)) return result;
  if (Registry::builtin().overloads(name).empty()) {
    unsupported(fmt::format("relight has no operator {}", name));
  }
  unsupported(fmt::format("relight has no overload of {} that takes {}", name, arguments.str()));
}

Var* Emitter::try_call(std::string_view name, const CallArguments& arguments) {
  return try_call(Registry::builtin().overloads(name), arguments);
}

Var* Emitter::try_call(std::span<const Operator* const> overloads, const CallArguments& arguments) {
  const auto [op, match] = choose_overload(overloads, arguments);
  if (op == nullptr) return nullptr;
  std::vector<Var*> inputs = match->emit_arguments(*this);
  if (is_in_autocast) mark_autocast_operands(*this, *op, inputs);
  if (op->form == Form::composite) {
    Var* result = inline_call(compiled_composite(*op), inputs, Cloner::Locations::replace);
    if (op->schema.results.size() > 1) return pack_results(op->schema, items(result));
    if (op->schema.results.empty()) return result;
    return with_options(op->schema, inputs, cast(result, match->result_type(0)));
  }
  const Node* node = builder.call(*op, inputs);
  if (op->traits.raises) throw Unreachable();
  for (size_t i = 0; i < node->outputs().size(); ++i) {
    node->output(i)->type = modest(match->result_type(i));
  }
  return with_options(op->schema, inputs, pack_results(op->schema, node->outputs()));
}

Var* Emitter::with_options(const Schema& schema, Vars inputs, Var* result) {
  Var* placed = on_chosen_device(schema, inputs, result);
  const std::optional<size_t> flag = schema.find_argument("requires_grad");
  if (!flag || !schema.arguments[*flag].is_keyword_only) return placed;
  const Value* constant = inputs[*flag]->constant();
  if (constant != nullptr && constant->is_same(false)) return placed;
  return call("aten::requires_grad_", {placed, inputs[*flag]});
}

/// A factory makes its tensor on the module's device, and this moves it to the one that the call
/// names, or else to that of the tensor which it imitates.
Var* Emitter::on_chosen_device(const Schema& schema, Vars inputs, Var* result) {
  const auto given = [&](std::string_view name) -> Var* {
    const auto parameter = std::ranges::find(schema.arguments, name, &Parameter::name);
    if (parameter == schema.arguments.end()) return nullptr;
    Var* input = inputs[parameter - schema.arguments.begin()];
    return input->constant() != nullptr && input->constant()->is_none() ? nullptr : input;
  };
  if (!DeviceScope::is_gpu() ||
      std::ranges::count(schema.arguments, "device", &Parameter::name) == 0 ||
      !result->type->is(Type::Kind::tensor) || schema.results.front().alias_set != 0 ||
      schema.name.starts_with("relight::")) {
    return result;
  }
  if (given("device") == nullptr)
    return given("self") != nullptr ? call("relight::move_like", {result, given("self")}) : result;
  // Only a trace spells this option out.
  return given("pin_memory") != nullptr ? result : call("relight::move", {result, given("device")});
}

Var* Emitter::pack_results(const Schema& schema, Vars results) {
  if (results.size() <= 1) return results.empty() ? constant({}) : results[0];
  std::vector<std::string> fields(results.size());
  std::ranges::transform(schema.results, fields.begin(), &Parameter::name);
  if (fields[0].empty()) return tuple(results);
  return tuple(results, Type::named_tuple(schema.name.substr(schema.name.rfind(':') + 1),
                                          std::move(fields), types_of(results)));
}

void Emitter::unsupported(std::string message) {
  builder.call(Registry::builtin().get("relight::unsupported"), {constant(std::move(message))});
  throw Unreachable();
}

void Emitter::check_room(size_t nodes) const {
  constexpr size_t most_nodes = 500'000;
  if (builder.graph().node_count() + nodes > most_nodes) {
    fail("the program is too large once it is inlined and unrolled");
  }
}

Var* Emitter::inline_call(const Compiled& callee, Vars arguments, Cloner::Locations locations) {
  deepest = std::max(deepest, depth + callee.depth + 1);
  if (deepest > Nesting::limit) fail("{}", Nesting::complaint);
  check_room(callee.graph->node_count());
  // Call stacks take memory for each node and level. Those of a huge callee end at its own frame.
  constexpr size_t most_nodes_with_callers = 20'000;
  if (callee.graph->node_count() > most_nodes_with_callers) locations = Cloner::Locations::keep;
  Var* result = inliner_.inline_block(callee.graph->body(), arguments, builder, locations).front();
  if (callee.always_raises) throw Unreachable();
  return result;
}

}  // namespace relight::frontend
