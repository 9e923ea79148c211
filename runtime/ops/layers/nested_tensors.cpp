// Nested tensors, as far as `nn.TransformerEncoder` uses them: padded sequences, with a mask that
// is true at the padding. The frontend's `connect_padding_masks` takes the mask to where it is
// wanted.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"

namespace relight {

void define_nested_tensors(Registry& registry) {
  registry.add(opaque(
      "relight::with_padding(Tensor(a) self, Tensor? padding) -> Tensor(a)",
      [](const Tensor& self) { return self; }, portable));
  registry.add(
      opaque("relight::padding_of(Tensor self) -> Tensor?", [] { return Value(); }, portable));

  registry.add(composite(
      "aten::_nested_tensor_from_mask(Tensor t, Tensor mask, bool mask_check=True) -> Tensor", R"(
      if t.dim() != 3 or mask.dtype != torch.bool or mask.size() != t.size()[:2]:
          raise RuntimeError("expected a batch of sequences, and a mask with a bool for each step")
      if mask_check and not torch._nested_tensor_from_mask_left_aligned(t, mask):
          raise RuntimeError("Mask must be left-aligned without gaps")
      padding = torch.arange(t.size(1)) >= mask.sum([1], True)
      return ops.relight.with_padding(t.masked_fill(padding.unsqueeze(2), 0), padding)
  )"));
  registry.add(composite(
      "aten::to_padded_tensor(Tensor self, float padding, SymInt[]? output_size=None) -> Tensor",
      R"(
      mask = ops.relight.padding_of(self)
      if mask is None:
          raise RuntimeError("relight has nested tensors only between stock TransformerEncoderLayers")
      padded = self.masked_fill(mask.unsqueeze(2), padding)
      if output_size is not None and output_size == self.size():
          return padded
      used = [self.size(0), int((~mask).sum([1]).max()), self.size(2)]
      batch, length, width = used if output_size is None else output_size
      if batch != used[0] or length < used[1] or width < used[2]:
          raise RuntimeError("to_padded_tensor(): output_size does not hold the sequences")
      return torch.constant_pad_nd(padded, [0, width - used[2], 0, length - self.size(1)], padding)
  )"));
}

}  // namespace relight
