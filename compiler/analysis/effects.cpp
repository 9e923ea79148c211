#include "compiler/analysis/effects.h"

#include <algorithm>

#include "compiler/analysis/facts.h"
#include "runtime/operator/pointwise.h"

namespace relight {
namespace {

bool any_in_blocks(const Node* node, bool (*predicate)(const Node*)) {
  return std::ranges::any_of(node->blocks(), [&](const Block* block) {
    for (const Node* each = block->head(); each != nullptr; each = each->next()) {
      if (predicate(each)) return true;
    }
    return false;
  });
}

bool call_may_fail(const Node* call) {
  const Operator& op = *call->op();
  if (op.traits.never_fails) return false;
  if (call->outputs().empty() || !call->output()->has_fact()) return true;
  return op.pointwise ? op.pointwise->checks_elements(local_facts(call))
                      : op.traits.checks_elements;
}

}  // namespace

bool has_own_effect(const Node* node) {
  const Operator* op = node->op();
  return op != nullptr ? op->has_effect() : node->is(NodeKind::set_attribute);
}

bool has_effect(const Node* node) {
  return has_own_effect(node) || any_in_blocks(node, has_effect);
}

bool may_fail(const Node* node) {
  switch (node->kind()) {
    case NodeKind::call:
      return call_may_fail(node);
    case NodeKind::unpack_list:
    case NodeKind::guard:
    case NodeKind::bail_out:
      return true;
    default:
      return any_in_blocks(node, may_fail);
  }
}

bool is_inspected(const Node* user, size_t index) {
  const bool is_key = user->is(NodeKind::make_dict) && index % 2 == 0;
  if (!user->is(NodeKind::call)) return is_key;
  const std::vector<Parameter>& parameters = user->op()->schema.arguments;
  if (index >= parameters.size() || parameters[index].alias_set != '*') return false;
  // A test against `None` tells no two objects apart.
  const auto is_none = [](const Var* input) { return input->type->is(Type::Kind::none); };
  return !user->has_form(Form::query) || std::ranges::none_of(user->inputs(), is_none);
}

}  // namespace relight
