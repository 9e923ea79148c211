#include "compiler/passes/place_operands.h"

#include "compiler/analysis/devices.h"
#include "compiler/passes/constants.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

Var* copy_on_gpu(Builder& builder, Var* tensor, const AliasDb& aliases) {
  const Node* maker = tensor->node();
  const bool is_number =
      maker->has_form(Form::pointwise) && maker->op()->traits.whereabouts == Whereabouts::host;
  if (is_number && !aliases.has_writers(tensor))
    return builder.call("relight::scalar_tensor", maker->inputs());

  const Value* constant = tensor->constant();
  const Constancy* constancy =
      constant != nullptr ? &constant->as_tensor().storage()->constancy() : nullptr;
  if (constancy == nullptr || (constancy->has_begun() && !constancy->holds()))
    return builder.call("relight::to_gpu", {tensor});
  guard_unchanged(builder, tensor);
  const Tensor& elements = constant->as_tensor();
  if (elements.rank() > 0)
    return constant_tensor(builder, copy_with_strides(elements, nullptr), /*is_on_host=*/false);
  return builder.call("relight::scalar_tensor",
                      {builder.constant(item(elements)), builder.constant(elements.dtype())});
}

/// A factory makes its tensor on the GPU first, and fetching that would wait.
void make_number_on_host(Editor& editor, Node* copy) {
  const Node* maker = copy->input()->node();
  if (maker->name() != "relight::scalar_tensor" || editor.aliases().has_writers(copy->input()))
    return;
  editor.rebuild(copy, [&](Builder& builder) {
    return std::vector{builder.call("relight::host_scalar", maker->inputs())};
  });
}

}  // namespace

void place_operands(Editor& editor, Node* node) {
  const Operator* op = node->op();
  if (node->name() == "relight::to_host") return make_number_on_host(editor, node);
  if (op == nullptr || !op->computes_tensor() || op->traits.has_side_effects ||
      op->traits.whereabouts != Whereabouts::with_operands || !touches_host(node) ||
      runs_on_host(node) != false) {
    return;
  }
  for (size_t index = 0; index < node->inputs().size(); ++index) {
    if (!is_on_host(node->input(index)) || op->schema.arguments[index].is_written) continue;
    editor.set_input(node, index, editor.insert(node, [&](Builder& builder) {
      return copy_on_gpu(builder, node->input(index), editor.aliases());
    }));
  }
}

}  // namespace relight
