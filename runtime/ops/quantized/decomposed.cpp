// These take plain tensors of integers, and are arithmetic that fuses with its neighbours.

#include "runtime/operator/define.h"
#include "runtime/ops/quantized/families.h"

namespace relight {
namespace {

void add(Registry& registry, std::string_view signature, std::string_view body) {
  registry.add(composite(fmt::format("quantized_decomposed::{}", signature), body));
}

void define_per_tensor(Registry& registry) {
  struct Overload {
    std::string_view name;
    std::string_view scale_and_zero;
    std::string_view bound;
  };
  for (const auto& [name, scale_and_zero, bound] :
       {Overload{"", "float scale, int zero_point", "int"},
        {".tensor", "Tensor scale, Tensor zero_point", "int"},
        {".tensor2", "Tensor scale, Tensor zero_point", "Tensor"}}) {
    const std::string parameters = fmt::format(
        "Tensor input, {0}, {1} quant_min, {1} quant_max, ScalarType dtype", scale_and_zero, bound);
    const std::string_view as_numbers = name.empty()
                                            ? "step, zero = scale, zero_point"
                                            : "step, zero = scale.view([]), zero_point.view([])";
    add(registry, fmt::format("quantize_per_tensor{}({}) -> Tensor", name, parameters),
        fmt::format("{}\nlevels = torch.round(input.float() * (1. / step)) + zero\nreturn "
                    "levels.clamp(int(quant_min), int(quant_max)).to(dtype)",
                    as_numbers));
    add(registry,
        fmt::format("dequantize_per_tensor{}({}, *, ScalarType? out_dtype=None) -> Tensor", name,
                    parameters),
        fmt::format("{}\nreturn (input.to(torch.float32 if out_dtype is None else out_dtype) - "
                    "zero) * step",
                    as_numbers));
  }
}

void define_with_several_scales(Registry& registry) {
  add(registry,
      "quantize_per_channel(Tensor input, Tensor scales, Tensor zero_points, int axis, int "
      "quant_min, int quant_max, ScalarType dtype) -> Tensor",
      R"(
      step = ops.relight.place_dims(scales, [axis], input.dim())
      zero = ops.relight.place_dims(zero_points, [axis], input.dim())
      return (torch.round(input.float() * (1. / step)) + zero).clamp(quant_min, quant_max).to(dtype)
  )");
  add(registry,
      "dequantize_per_channel(Tensor input, Tensor scales, Tensor? zero_points, int axis, int "
      "quant_min, int quant_max, "
      "ScalarType dtype, *, ScalarType? out_dtype=None) -> Tensor",
      R"(
      steps = input if zero_points is None else input - ops.relight.place_dims(zero_points, [axis], input.dim())
      return (steps * ops.relight.place_dims(scales, [axis], input.dim())).to(torch.float32 if out_dtype is None else out_dtype)
  )");
  add(registry,
      "quantize_per_token(Tensor input, Tensor scales, Tensor zero_points, int quant_min, int "
      "quant_max, ScalarType dtype) -> Tensor",
      "return (input * (1. / scales) + zero_points).round().clamp(quant_min, quant_max).to(dtype)");
  add(registry,
      "dequantize_per_token(Tensor input, Tensor scales, Tensor zero_points, int quant_min, int "
      "quant_max, ScalarType dtype, "
      "ScalarType output_dtype=6) -> Tensor",
      "return ((input - zero_points) * scales).to(output_dtype)");
  add(registry,
      "quantize_per_channel_group(Tensor input, Tensor scales, Tensor zero_points, int quant_min, "
      "int quant_max, "
      "ScalarType dtype, int group_size=128) -> Tensor",
      R"(
      groups = input.reshape(scales.numel(), -1)
      levels = (groups * (1. / scales.reshape(-1, 1)) + zero_points.reshape(-1, 1)).round()
      return levels.clamp(quant_min, quant_max).to(dtype).reshape_as(input)
  )");
  add(registry,
      "dequantize_per_channel_group(Tensor input, Tensor scales, Tensor? zero_points, int "
      "quant_min, int quant_max, "
      "ScalarType dtype, int group_size=128, ScalarType output_dtype=6) -> Tensor",
      R"(
      groups = input.reshape(scales.numel(), -1)
      steps = groups.int() if zero_points is None else groups - zero_points.reshape(-1, 1)
      return (steps * scales.reshape(-1, 1)).reshape_as(input).to(output_dtype)
  )");
}

void define_choices(Registry& registry) {
  constexpr std::string_view for_tensor =
      "(Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype) -> (Tensor, "
      "Tensor)";
  add(registry, fmt::format("choose_qparams.tensor{}", for_tensor), R"(
      least, most = input.min().float().clamp(max=0.), input.max().float().clamp(min=0.)
      scale = ((most - least) / float(quant_max - quant_min)).clamp(min=eps)
      zero = (quant_min - torch.round(least / scale)).clamp(quant_min, quant_max)
      return scale.double().view(1), zero.long().view(1)
  )");
  add(registry, fmt::format("choose_qparams_symmetric.tensor{}", for_tensor), R"(
      scale = (input.abs().max().float() / (float(quant_max - quant_min) / 2)).clamp(min=eps)
      return scale.double().view(1), torch.full([1], 128 if dtype == torch.uint8 else 0, dtype=torch.int64)
  )");
  add(registry, "choose_qparams_per_token(Tensor input, ScalarType dtype) -> (Tensor, Tensor)", R"(
      largest = input.abs().amax([-1], True)
      scales = (largest.float() if input.dtype == torch.float16 else largest).clamp(min=1e-5) / 127
      return scales, torch.zeros_like(scales)
  )");
  for (const std::string_view name :
       {"choose_qparams_per_token_asymmetric", "_choose_qparams_per_token_asymmetric_impl"}) {
    add(registry, fmt::format("{}(Tensor input, ScalarType dtype) -> (Tensor, Tensor)", name), R"(
      least, most = input.amin([-1], True).clamp(max=0.), input.amax([-1], True).clamp(min=0.)
      scale = ((most - least) / 255.).clamp(min=1.1920928955078125e-07)
      low, high = least / scale, most / scale
      zero = torch.where((low - 128) + (high + 127) > 0, -128 - low, 127 - high)
      return scale.double(), zero.clamp(-128, 127).round().long()
  )");
  }
}

}  // namespace

void define_decomposed_quantization(Registry& registry) {
  define_per_tensor(registry);
  define_with_several_scales(registry);
  define_choices(registry);
  add(registry, "convert_element_type.no_fuse(Tensor(a) input, ScalarType dtype) -> Tensor(a)",
      "return input.to(dtype)");
}

}  // namespace relight
