#include "compiler/passes/fusion/why_unfused.h"

#include <algorithm>

#include "compiler/analysis/effects.h"
#include "compiler/passes/fusion/cost_model.h"

namespace relight {
namespace {

bool lacks_layout(const Var* var) {
  return var->type->is(Type::Kind::tensor) && var->layout() == nullptr;
}

bool has_operand_without_layout(const Node* call) {
  return std::ranges::any_of(call->inputs(), [](const Var* input) {
    const Node* source = input->node();
    return source->is(NodeKind::make_list) ? std::ranges::any_of(source->inputs(), lacks_layout)
                                           : lacks_layout(input);
  });
}

/// The reason for an operator that no kernel could take, whatever its operands were.
std::string_view why_opaque(const Operator& op) {
  if (op.traits.has_side_effects) return "it has an effect, such as drawing random numbers";
  if (op.traits.reshapes) return "it changes a tensor's shape in place";
  return "it has a hand-written kernel, and no formula to generate one from";
}

}  // namespace

std::string_view why_unfused(const Node* call) {
  const Operator& op = *call->op();
  if (call->owner() != nullptr && call->owner()->is(NodeKind::fusion_group)) {
    return "it was fused, but what the kernel writes overlapped another of its tensors";
  }
  if (op.form == Form::opaque && !is_write(call) && !op.traits.is_product) return why_opaque(op);
  if (has_operand_without_layout(call)) {
    return "an operand has no known layout: it is complex or reshaped in place, or its dtype or "
           "rank keeps changing";
  }
  if (op.form == Form::opaque && op.traits.is_product) {
    return "no generated kernel suits its operands or this device, so a library's runs";
  }
  if (is_fusible_write(call)) return "it may read other elements of the tensor that it writes";
  if (is_fusible_computation(call) || is_fusible_concatenation(call) || is_fusible_padding(call)) {
    return "it could be, so fusion is disabled or found no gain";
  }
  if (is_ordered(call)) {
    return "its totals are 16-bit floats or bools, it reads what it writes, or a GPU would be idle";
  }
  if (call->has_form(Form::padding)) return "its pads vary, or cut something off";
  if (call->has_form(Form::concatenation)) {
    return "its list is not known item by item, is used elsewhere too, or is too long";
  }
  if (std::ranges::any_of(call->outputs(), lacks_layout)) {
    return "its result's layout depends on values that are not known in advance";
  }
  if (may_fail(call)) return "it may fail on an element, as on a bad index or a zero divisor";
  return "kernels cannot express it with these arguments";
}

}  // namespace relight
