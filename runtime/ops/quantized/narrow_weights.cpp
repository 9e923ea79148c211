#include "runtime/operator/define.h"
#include "runtime/ops/quantized/families.h"

namespace relight {
namespace {

/// PyTorch packs nibbles for the processor that it runs on, and its files do not say which that
/// was. Gives the filters in a block, and whether a whole block has its second half in the upper
/// nibbles.
std::pair<int, bool> nibble_blocks() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq"))
    return {64, true};
  return {32, __builtin_cpu_supports("avx2") != 0};
#else
  return {32, false};
#endif
}

void define_four_bits(Registry& registry) {
  const auto [block, has_halves] = nibble_blocks();
  // A block has all its filters' levels for one term, and then those for the next.
  registry.add(composite(
      "relight::nibbles_by_filter(Tensor bytes, int filters, bool has_halves) -> Tensor", R"(
      terms = bytes.reshape(bytes.size(0) // filters, bytes.size(1) * 2, filters // 2)
      levels = torch.stack([terms & 15, terms >> 4], 2 if has_halves else 3)
      return levels.flatten(2).transpose(1, 2).flatten(0, 1)
  )"));
  registry.add(
      composite("aten::_weight_int4pack_mm_for_cpu(Tensor self, Tensor mat2, int qGroupSize, "
                "Tensor qScaleAndZeros) -> Tensor",
                fmt::format(R"(
      whole = mat2.size(0) // {0} * {0}
      levels = ops.relight.nibbles_by_filter(mat2[:whole], {0}, {1})
      if whole < mat2.size(0):
          levels = torch.cat([levels, ops.relight.nibbles_by_filter(mat2[whole:], mat2.size(0) - whole, False)])
      scales, zeros = qScaleAndZeros.float().permute(2, 1, 0).unsqueeze(3).unbind()
      weight = (levels.unflatten(1, [-1, qGroupSize]).float() - 8) * scales + zeros
      return torch.linear(self.float(), weight.flatten(1)).to(self.dtype)
  )",
                            block, has_halves ? "True" : "False")));
}

}  // namespace

void define_narrow_weights(Registry& registry) {
  registry.add(
      composite("aten::_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor", R"(
      if self.dim() != 2 or mat2.dim() != 2 or mat2.dtype != torch.int8 or self.size(1) != mat2.size(1):
          raise RuntimeError("_weight_int8pack_mm() takes a matrix of floats, and one of int8 that is as wide")
      return (ops.relight.sum_products(self.float().unsqueeze(1), mat2, 1) * scales).to(self.dtype)
  )"));
  registry.add(composite("aten::_int_mm(Tensor self, Tensor mat2) -> Tensor", R"(
      if self.dim() != 2 or mat2.dim() != 2 or self.element_size() != 1 or mat2.dtype != torch.int8:
          raise RuntimeError("_int_mm() takes two matrices of 8-bit integers")
      left = ops.relight.compact(ops.relight.pairable(self, 1, 1, mat2.size(0)))
      right = torch.constant_pad_nd(mat2.t(), [0, 1]) if mat2.size(0) % 2 == 1 else mat2.t()
      return ops.relight.sum_products(ops.relight.paired(left, 1).unsqueeze(1), ops.relight.paired(right.contiguous(), 1), 1)
  )"));
  define_four_bits(registry);
}

}  // namespace relight
