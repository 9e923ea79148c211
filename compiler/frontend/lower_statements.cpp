// Statements other than branches and loops.

#include <algorithm>

#include "compiler/frontend/conversion.h"
#include "compiler/frontend/finishing/autocast.h"
#include "compiler/frontend/lowering.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

bool is_pattern(const Expression& target) {
  return target.is(Kind::tuple) || target.is(Kind::list);
}

/// Whether TorchScript's augmented assignment leaves the old tensor alone, unlike Python's.
bool makes_new_tensor(std::string_view symbol) {
  return symbol == "**" || symbol == "|" || symbol == "&" || symbol == "^";
}

/// The nodes that raise, from `first` up to `end` in one block and in their nested blocks.
std::vector<Node*> raising_nodes(Node* first, const Node* end) {
  std::vector<Node*> found;
  for (Node* node = first; node != end; node = node->next()) {
    if (node->op() != nullptr && node->op()->traits.raises) found.push_back(node);
    for (const Block* block : node->blocks()) {
      std::ranges::copy(raising_nodes(block->head(), block->tail()), std::back_inserter(found));
    }
  }
  return found;
}

}  // namespace

void Lowering::statements(Statements body) {
  while (!body.empty() && flow_.goes_on) {
    const At at(*this, body.front().offset);
    unless_left([&] {
      // Takes as many statements as can be lowered before another path leaves. If none goes on, the
      // rest is dead.
      Statements rest = std::exchange(body, {});
      while (!rest.empty() && !flow_.departure) {
        const Statement& next = rest.front();
        const At inner(*this, next.offset);
        rest = rest.subspan(1);
        if (next.kind != Statement::Kind::branch) {
          statement(next);
        } else if (branch(next, rest)) {
          return;
        }
      }
      body = rest;
    });
  }
}

void Lowering::statement(const Statement& statement) {
  switch (statement.kind) {
    case Statement::Kind::evaluate:
      value(statement[0]);
      return;
    case Statement::Kind::assign:
      return assignment(statement);
    case Statement::Kind::declare:
      return declaration(statement);
    case Statement::Kind::augment:
      return augment(statement[0]);
    case Statement::Kind::branch:
      branch(statement, {});
      return;
    case Statement::Kind::while_loop:
      return while_loop(statement);
    case Statement::Kind::for_loop:
      return for_loop(statement);
    case Statement::Kind::with:
      return with(statement);
    case Statement::Kind::exit:
      return return_statement(statement);
    case Statement::Kind::stop:
      return end_iteration(true);
    case Statement::Kind::repeat:
      return end_iteration(false);
    case Statement::Kind::raise: {
      const Expression& thrown = statement[0];
      if (!thrown.is(Kind::call)) raise(thrown.text, nullptr);
      raise(thrown[0].text, thrown.operands.size() > 1 ? &thrown[1] : nullptr);
    }
    case Statement::Kind::assertion:
      return assertion(statement.operands);
    case Statement::Kind::remove:
      return remove(statement[0]);
    case Statement::Kind::closure:
      return bind(statement[0].text, &statement);
  }
}

void Lowering::assignment(const Statement& statement) {
  const Expressions targets = std::span(statement.operands).first(statement.operands.size() - 1);
  const Expression& source = statement.operands.back();
  const Expression& first = targets.front();
  TypePtr hint;
  if (const Binding* binding = find(first.is(Kind::attribute) ? first[0].text : first.text)) {
    if (const auto* known = std::get_if<Var*>(&binding->meaning)) {
      // A new value may have a new type, so only an empty literal takes after the old one.
      if (first.is(Kind::name) && source.operands.empty()) hint = (*known)->type;
      if (first.is(Kind::attribute) && first[0].is(Kind::name))
        hint = field_type(*known, first.text);
    }
  }
  const Meaning assigned = meaning(source, hint);
  const auto* path = std::get_if<std::string>(&assigned);
  const bool is_function = path != nullptr && definitions_.find_function(*path) != nullptr;
  if (is_function && targets.size() == 1 && first.is(Kind::name)) return bind(first.text, assigned);
  const At at(*this, source.offset);
  Var* result = as_value(assigned);
  for (const Expression& target : targets) assign(target, result);
}

void Lowering::declaration(const Statement& statement) {
  const TypePtr declared = type(statement[1]);
  if (statement.operands.size() < 3) return;
  Var* given = convert(emit_, value(statement[2], declared), declared, "the value");
  assign(statement[0], emit_.cast(given, declared));
}

void Lowering::assign(const Expression& target, Var* value) {
  if (target.is(Kind::name)) return bind(target.text, value);
  const At at(*this, target.offset);
  if (is_pattern(target)) return destructure(target, value);
  place(target).write(value);
}

void Lowering::destructure(const Expression& pattern, Var* value) {
  const std::vector<Expression>& targets = pattern.operands;
  const auto is_star = [](const Expression& target) { return target.is(Kind::starred); };
  const size_t star = std::ranges::find_if(targets, is_star) - targets.begin();
  const bool has_star = star < targets.size();
  std::vector<Var*> items;
  if (value->type->is(Type::Kind::tuple)) {
    items = emit_.items(value);
  } else if (value->type->is(Type::Kind::list) && !has_star) {
    Node* unpack = emit_.builder.node(NodeKind::unpack_list, {value});
    items.resize(targets.size());
    for (Var*& item : items) item = unpack->add_output(value->type->elements()[0]);
  } else {
    emit_.fail("cannot unpack a value of type {} into these names", value->type->str());
  }
  if (has_star && items.size() + 1 >= targets.size()) {
    const auto begin = items.begin() + static_cast<ptrdiff_t>(star);
    const auto end = items.end() - static_cast<ptrdiff_t>(targets.size() - star - 1);
    Var* middle = emit_.tuple(std::vector(begin, end));
    items.insert(items.erase(begin, end), middle);
  }
  if (items.size() != targets.size()) {
    emit_.fail("cannot unpack {} values into {} names", items.size(), targets.size());
  }
  for (size_t i = 0; i < items.size(); ++i)
    assign(i == star ? targets[i][0] : targets[i], items[i]);
}

Place Lowering::place(const Expression& target) {
  if (target.is(Kind::subscript)) return element(value(target[0]), target[1]);
  if (target.is(Kind::name)) {
    return {[&] { return value(target); }, [&](Var* assigned) { bind(target.text, assigned); }};
  }
  if (!target.is(Kind::attribute)) emit_.fail("cannot assign to this");
  Var* object = value(target[0]);
  return {[=, this, &target] { return attribute(object, target.text); },
          [=, this, &target](Var* assigned) { set_attribute(object, target.text, assigned); }};
}

void Lowering::augment(const Expression& operation) {
  const Place target = place(operation[0]);
  Var* old = target.read();
  Var* operand = value(operation[1], old->type);
  const At at(*this, operation.offset);
  if (old->type->is(Type::Kind::list) && (operation.text == "+" || operation.text == "*")) {
    emit_.call(operation.text == "+" ? "aten::add_" : "aten::mul_", {old, operand});
    return;
  }
  if (const std::string method = in_place_method(operation.text);
      find_method(old, method) != nullptr) {
    return target.write(call_method(method, {old, operand}));
  }
  // TorchScript's `%=` truncates, though its `%` rounds down.
  Var* result = operation.text == "%" && !old->type->is(Type::Kind::string)
                    ? emit_.call("aten::fmod", {old, operand})
                    : binary(operation.text, old, operand);
  if (!old->type->is(Type::Kind::tensor)) return target.write(result);
  if (makes_new_tensor(operation.text)) {
    // TorchScript drops the result where a view stands on the left.
    if (target.part != Place::Part::view) target.write(result);
    return;
  }
  emit_.call("relight::assign", {old, result});
  if (target.part == Place::Part::copy) target.write(old);
}

void Lowering::remove(const Expression& target) {
  const At at(*this, target.offset);
  if (is_pattern(target)) {
    for (const Expression& part : target.operands) remove(part);
  } else if (target.is(Kind::name)) {
    value(target);
    bind(target.text, {});
  } else if (target.is(Kind::subscript)) {
    Var* base = value(target[0]);
    Var* key = value(target[1]);
    if (base->type->is(Type::Kind::object)) {
      call_method("__delitem__", {base, key});
    } else {
      emit_.call("aten::Delete", {base, key});
    }
  } else {
    emit_.fail("cannot delete this");
  }
}

void Lowering::return_statement(const Statement& statement) {
  const TypePtr wanted = targets_.result_type;
  const bool is_implied = statement.operands.empty();
  if (is_implied && wanted && !Type::none()->is_subtype_of(*wanted)) {
    emit_.fail("this function must return {} on every path", wanted->str());
  }
  Var* result = is_implied ? emit_.constant({}) : value(statement[0], wanted);
  leave_function(wanted ? convert(emit_, result, wanted, "the result") : result);
}

void Lowering::with(const Statement& statement) {
  const std::string path = called_path(statement[0]);
  if (path == "torch.no_grad" || path == "torch.inference_mode")
    return with_gradients(emit_.truth(false), statement);
  if (path == "torch.enable_grad") return with_gradients(emit_.truth(true), statement);
  if (path == "torch.set_grad_enabled") {
    expect_count(statement[0].operands, 2, 2);
    return with_gradients(truth_of(value(statement[0][1])), statement);
  }
  // This is how an exported program is written: the device of its list, a dtype, and a switch.
  if (path == "ops.relight.autocast_region") {
    expect_count(statement[0].operands, 4, 4);
    const bool is_cpu = statement[0][1].value.as_string() == "cpu";
    enter_autocast(emit_, is_cpu ? AutocastList::cpu : AutocastList::cuda, emit_.constant({}),
                   convert(emit_, value(statement[0][2]), Type::integer(), "the dtype"),
                   truth_of(value(statement[0][3])));
    return autocast_region([&] { statements(statement.body); });
  }
  Var* manager = value(statement[0]);
  const std::string& name = manager->type->name();
  if (!name.starts_with("__torch__.torch.") || !name.ends_with(".autocast"))
    return managed(statement, manager);
  // Its methods do nothing, as PyTorch's compiler knows it by its name.
  const auto setting = [&](std::string_view field, const TypePtr& type) {
    return convert(emit_, attribute(manager, field), type, field);
  };
  enter_autocast(emit_, AutocastList::script, setting("device", Type::string()),
                 setting("fast_dtype", Type::integer()), setting("_enabled", Type::boolean()));
  autocast_region([&] { managed(statement, manager); });
}

void Lowering::with_gradients(Var* is_enabled, const Statement& statement) {
  Var* was_enabled = emit_.call("aten::is_grad_enabled", Vars());
  emit_.call("aten::set_grad_enabled", {is_enabled});
  statements(statement.body);
  emit_.call("aten::set_grad_enabled", {was_enabled});
}

void Lowering::autocast_region(const Action& body) {
  const bool was_in_autocast = std::exchange(emit_.is_in_autocast, true);
  try {
    body();
  } catch (const Unreachable&) {
    emit_.is_in_autocast = was_in_autocast;
    throw;
  }
  emit_.is_in_autocast = was_in_autocast;
  exit_autocast(emit_);
}

void Lowering::managed(const Statement& statement, Var* manager) {
  Var* entered = call_method("__enter__", {manager});
  if (statement.operands.size() > 1) assign(statement[1], entered);
  Var* none = emit_.constant({});
  const auto exit = [&] { call_method("__exit__", {manager, none, none, none}); };
  const auto exit_before_raises = [&] {
    const Builder end = emit_.builder;
    for (Node* raising : raising_nodes(none->node(), end.anchor())) {
      emit_.builder = Builder(raising);
      exit();
    }
    emit_.builder = end;
  };
  try {
    statements(statement.body);
  } catch (const Unreachable&) {
    exit_before_raises();
    throw;
  }
  exit_before_raises();
  exit();
}

void Lowering::raise(std::string_view exception, const Expression* message) {
  Var* text = message == nullptr ? emit_.constant("") : value(*message);
  if (!text->type->is(Type::Kind::string)) text = emit_.call("aten::str", {text});
  emit_.call("prim::RaiseException", {text, emit_.constant(fmt::format("builtins.{}", exception))});
  throw Unreachable();
}

void Lowering::assertion(Expressions operands) {
  const auto failed = [&]() -> Var* {
    raise("AssertionError", operands.size() > 1 ? &operands[1] : nullptr);
  };
  choose(test(operands[0]), []() -> Var* { return nullptr; }, failed);
}

}  // namespace relight::frontend
