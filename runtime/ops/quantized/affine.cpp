#include "runtime/operator/define.h"
#include "runtime/ops/quantized/families.h"

namespace relight {

void define_affine_quantization(Registry& registry) {
  // Each dimension becomes two: one that counts the blocks, and one that runs through a block.
  registry.add(composite("relight::in_blocks(Tensor(a) self, int[] block_size) -> Tensor(a)", R"(
      sizes: List[int] = []
      for dim, length in enumerate(block_size):
          sizes.append(1 if length == self.size(dim) else self.size(dim) // length)
          sizes.append(length)
      return self.reshape(sizes)
  )"));
  registry.add(composite("relight::for_each_block(Tensor(a) self, Tensor blocks) -> Tensor(a)",
                         "return self.reshape([1 if dim % 2 == 1 else blocks.size(dim) for dim in "
                         "range(blocks.dim())])"));
  registry.add(composite(
      "relight::affine_range(ScalarType dtype, Scalar? least, Scalar? most) -> (int, int)", R"(
      bits = 8 if dtype == torch.int8 or dtype == torch.uint8 else 16 if dtype == torch.int16 else 32
      lowest = 0 if dtype == torch.uint8 else -(1 << (bits - 1))
      return lowest if least is None else int(least), lowest + (1 << bits) - 1 if most is None else int(most)
  )"));

  constexpr std::string_view range = "Scalar? quant_min=None, Scalar? quant_max=None";
  constexpr std::string_view operands =
      "Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point";
  registry.add(
      composite(fmt::format("torchao::quantize_affine({}, ScalarType output_dtype, {}) -> Tensor",
                            operands, range),
                R"(
      least, most = ops.relight.affine_range(output_dtype, quant_min, quant_max)
      blocks = ops.relight.in_blocks(input, block_size)
      levels = torch.round(blocks * ops.relight.for_each_block(scale, blocks).reciprocal())
      if zero_point is not None and zero_point.numel() > 0:
          levels = levels + ops.relight.for_each_block(zero_point, blocks)
      return levels.clamp(least, most).to(output_dtype).reshape(input.size())
  )"));
  registry.add(composite(fmt::format("torchao::dequantize_affine({}, ScalarType input_dtype, {}, "
                                     "ScalarType output_dtype=6) -> Tensor",
                                     operands, range),
                         R"(
      steps = ops.relight.in_blocks(input, block_size).to(output_dtype)
      if zero_point is not None:
          steps = steps - ops.relight.for_each_block(zero_point, steps).to(output_dtype)
      return (steps * ops.relight.for_each_block(scale, steps)).to(output_dtype).reshape(input.size())
  )"));
  registry.add(
      composite(fmt::format("torchao::choose_qparams_affine(Tensor input, str mapping_type, "
                            "SymInt[] block_size, ScalarType target_dtype, {}, "
                            "float? eps=None, ScalarType? scale_dtype=None, ScalarType? "
                            "zero_point_dtype=None, bool keepdim=False) -> (Tensor, Tensor)",
                            range),
                R"(
      least, most = ops.relight.affine_range(target_dtype, quant_min, quant_max)
      blocks, within = ops.relight.in_blocks(input, block_size), list(range(1, 2 * input.dim(), 2))
      low, high = blocks.amin(within).clamp(max=0.), blocks.amax(within).clamp(min=0.)
      if mapping_type == "ASYMMETRIC":
          scale = (high - low) / float(most - least)
      elif mapping_type == "SYMMETRIC":
          scale = torch.maximum(-low, high) / (float(most - least) / 2)
      else:
          scale = torch.maximum(low / float(least), high / float(most))
      smallest_normal = 2. ** -14 if input.dtype == torch.float16 else 2. ** -126
      scale = scale.clamp(min=smallest_normal if eps is None else eps)
      if mapping_type == "ASYMMETRIC":
          zero = (least - torch.round(low / scale)).clamp(least, most).int()
      else:
          zero = torch.full_like(scale, int((most + least + 1) / 2))
      if not keepdim:
          sizes = [scale.size(dim) for dim, length in enumerate(block_size) if length == 1 or length != input.size(dim)]
          scale, zero = scale.reshape(sizes), zero.reshape(sizes)
      return scale if scale_dtype is None else scale.to(scale_dtype), zero if zero_point_dtype is None else zero.to(zero_point_dtype)
  )"));
}

}  // namespace relight
