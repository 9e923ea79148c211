#include "runtime/operator/define.h"
#include "runtime/ops/products/nibble_products.h"
#include "runtime/ops/quantized/families.h"
#include "runtime/ops/quantized/packing.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// `levels` has a row for each filter, and `scales` and `zeros` have one number or one for each.
/// Unless `step` is `None`, `x` was dequantized by it and `zero` from bytes that start at `least`.
void define_products_on_levels(Registry& registry) {
  constexpr std::string_view operands =
      "Tensor x, Tensor? step, Tensor? zero, int least, Tensor levels, Tensor? scales, Tensor? "
      "zeros, Tensor? bias";
  // With more terms, an int32 could overflow.
  registry.add(composite(fmt::format("relight::pack_levels(Tensor levels, Tensor? scales, Tensor? "
                                     "zeros, Tensor? bias) -> ({})",
                                     packed_weights),
                         R"(
      factors = (levels.new_ones([], dtype=torch.float32) if scales is None else scales.float()).reshape(-1)
      if levels.size(1) < 2 or levels.numel() > 65536 * levels.size(0) or (zeros is not None and bool(zeros.any())):
          steps = levels.float()
          if zeros is not None:
              steps = steps - ops.relight.place_dims(zeros.float().reshape(-1), [0], levels.dim())
          return steps, bias, factors
      return levels, bias, factors
  )"));
  registry.add(composite(fmt::format("relight::linear_on_levels({}) -> Tensor", operands), R"(
      if step is not None and zero is not None:
          scale = step.float().view([])
          return ops.relight.linear_on_steps(torch.round(x * scale.reciprocal()), scale, zero.view([]) - least, 255, ops.relight.pack_levels(levels, scales, zeros, bias))
      if x.size(-1) != levels.size(1):
          raise RuntimeError("a quantized layer takes {} channels, but was given {}".format(levels.size(1), x.size(-1)))
      y = ops.relight.sum_products(x.float().unsqueeze(-2), levels, 1)
      if zeros is not None and bool(zeros.any()):
          y = y - x.float().sum(-1, True) * zeros.float().reshape(-1)
      if scales is not None:
          y = y * scales.float().reshape(-1)
      return (y if bias is None else y + bias).to(x.dtype)
  )"));
  registry.add(composite(fmt::format("relight::convolution_on_levels({}, int[] stride, int[] "
                                     "padding, int[] dilation, int groups) -> Tensor",
                                     operands),
                         R"(
      assert step is not None and zero is not None
      scale, rank = step.float().view([]), levels.dim() - 2
      packed = (ops.relight.pack_levels(levels, scales, zeros, bias), stride * (rank // len(stride)), padding * (rank // len(padding)), dilation * (rank // len(dilation)), [0] * rank, groups, False)
      return ops.relight.convolve_steps(torch.round(x * scale.reciprocal()), scale, int(zero) - least, 255, packed).contiguous()
  )"));
}

constexpr auto nibble_layout = []<class Size>(const LayoutOf<Size>& self,
                                              const LayoutOf<Size>& levels, int64_t group,
                                              const LayoutOf<Size>& parameters) {
  check(self.rank() == 2 && levels.rank() == 2 && self.dtype == DType::float32 &&
            levels.dtype == DType::uint8 && self.sizes[1] == levels.sizes[1] * 2,
        "_weight_int4pack_mm_for_cpu() takes a matrix of floats, and one of bytes that is half as "
        "wide");
  check(group > 0 && group % 2 == 0 && floor_mod(self.sizes[1], Size(group)) == 0 &&
            floor_mod(levels.sizes[0], Size(2)) == 0 && is_floating(parameters.dtype) &&
            widened(parameters.dtype) == DType::float32 &&
            parameters.sizes ==
                SizesOf<Size>{floor_div(self.sizes[1], Size(group)), levels.sizes[0], 2},
        "_weight_int4pack_mm_for_cpu() needs a scale and a zero for each group of each filter");
  return contiguous_layout<Size>(DType::float32, {self.sizes[0], levels.sizes[0]});
};

}  // namespace

void define_narrow_weights(Registry& registry) {
  define_products_on_levels(registry);
  registry.add(
      composite("aten::_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor", R"(
      if self.dim() != 2 or mat2.dim() != 2 or mat2.dtype != torch.int8:
          raise RuntimeError("_weight_int8pack_mm() takes a matrix of floats, and one of int8")
      return ops.relight.linear_on_levels(self, None, None, 0, mat2, scales, None, None)
  )"));
  registry.add(composite("aten::_int_mm(Tensor self, Tensor mat2) -> Tensor", R"(
      if self.dim() != 2 or mat2.dim() != 2 or self.element_size() != 1 or mat2.dtype != torch.int8:
          raise RuntimeError("_int_mm() takes two matrices of 8-bit integers")
      offset = ops.relight.scalar_tensor(128 if self.dtype == torch.int8 else 0, torch.int32)
      return ops.relight.integer_linear(self, mat2.t(), offset, 255)
  )"));
  registry.add(opaque_into(
      "relight::nibble_product(Tensor float_rows, Tensor nibbles, int group, Tensor "
      "scales_and_zeros) -> Tensor",
      nibble_layout,
      [](const Tensor& result, const Tensor& self, const Tensor& levels, int64_t group,
         const Tensor& parameters) { multiply_nibbles(result, self, levels, group, parameters); },
      {.is_product = true}));
  registry.add(
      composite("aten::_weight_int4pack_mm_for_cpu(Tensor self, Tensor mat2, int qGroupSize, "
                "Tensor qScaleAndZeros) -> Tensor",
                "return ops.relight.nibble_product(self.float(), mat2, qGroupSize, "
                "qScaleAndZeros).to(self.dtype)"));
}

}  // namespace relight
