#include "compiler/frontend/inliner.h"

#include <bit>
#include <optional>

#include "runtime/support/error.h"

namespace relight::frontend {
namespace {

std::optional<int64_t> bits_of(const Value& value) {
  switch (value.tag()) {
    case Value::Tag::none:
      return 0;
    case Value::Tag::boolean:
      return value.as_bool() ? 1 : 0;
    case Value::Tag::integer:
      return value.as_int();
    case Value::Tag::floating:
      return std::bit_cast<int64_t>(value.as_float());
    default:
      return std::nullopt;
  }
}

const Var* before_casts(const Var* var) {
  while (var->node()->is(NodeKind::cast)) var = var->node()->input();
  return var;
}

/// Gives null unless the variable is a constant number or `None`.
const Value* known_number(const Var* var) {
  const Value* value = before_casts(var)->constant();
  return value != nullptr && bits_of(*value) ? value : nullptr;
}

std::optional<Value> known_result(const Node* node, Vars inputs) {
  if (node->is(NodeKind::constant)) {
    const auto& value = node->get<Value>();
    if (bits_of(value) && *node->output()->type == *value.type()) return value;
  } else if (node->is(NodeKind::is_instance)) {
    const Type& wanted = *node->get<TypePtr>();
    if (const Value* value = known_number(inputs[0])) return value->has_type(wanted);
    if (before_casts(inputs[0])->type->is(Type::Kind::tensor) && wanted.is(Type::Kind::none))
      return false;
  } else if (node->is(NodeKind::call) && node->op()->run_on_numbers != nullptr) {
    std::vector<Value> arguments;
    for (const Var* input : inputs) {
      const Value* value = known_number(input);
      if (value == nullptr ||
          !value->has_type(*node->op()->schema.arguments[arguments.size()].type))
        return std::nullopt;
      arguments.push_back(*value);
    }
    try {
      if (Value result = node->op()->call(arguments); bits_of(result)) return result;
    } catch (const Error&) {
      // The call fails when it is reached.
      return std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Var*> Inliner::inline_block(const Block* block, Vars arguments, Builder& builder,
                                        Cloner::Locations locations) {
  Cloner cloner(locations);
  cloner.map(block->parameters(), arguments);
  return copy_nodes(block, builder, cloner);
}

std::vector<Var*> Inliner::copy_nodes(const Block* block, Builder& builder, Cloner& cloner) {
  for (const Node* node : block->nodes()) copy(node, builder, cloner);
  return cloner.lookup(block->results(), builder.graph());
}

void Inliner::copy(const Node* node, Builder& builder, Cloner& cloner) {
  const std::vector<Var*> inputs = cloner.lookup(node->inputs(), builder.graph());
  if (const std::optional<Value> result = known_result(node, inputs))
    return cloner.map(node->output(), number(*result, builder));
  const Value* condition = node->is(NodeKind::branch) ? known_number(inputs[0]) : nullptr;
  if (condition != nullptr && condition->is(Value::Tag::boolean))
    return cloner.map(node->outputs(),
                      copy_nodes(node->block(condition->as_bool() ? 0 : 1), builder, cloner));
  cloner.clone(node, builder, [&](const Block* block, Builder& nested) {
    return copy_nodes(block, nested, cloner);
  });
}

Var* Inliner::number(const Value& value, const Builder& builder) {
  Var*& shared = numbers_[{value.tag(), bits_of(value).value_or(0)}];
  if (shared == nullptr) {
    Builder top(builder.graph().body()->head()->next());
    top.location = builder.location;
    shared = top.constant(value);
  }
  return shared;
}

}  // namespace relight::frontend
