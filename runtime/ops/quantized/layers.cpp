// Linear layers and convolutions, as the integer sums of their inputs' steps, scaled to float32.

#include "runtime/operator/define.h"
#include "runtime/operator/pointwise.h"
#include "runtime/ops/quantized/families.h"
#include "runtime/ops/quantized/packing.h"
#include "runtime/ops/quantized/stored.h"

namespace relight {
namespace {

/// In its schema and its body, `{weights}` and `{convolution}` stand for the packed types.
std::string with_types(std::string_view text) {
  return fmt::format(fmt::runtime(text), fmt::arg("weights", packed_weights),
                     fmt::arg("convolution", packed_convolution));
}

void add(Registry& registry, std::string_view schema, std::string_view body) {
  registry.add(composite(with_types(schema), body));
}

/// The distance between so many levels that span a range, and include zero.
Expr spacing(Expr least, Expr most, Expr count) {
  const auto wide = [](Expr x) { return cast(x, DType::float64); };
  return (wide(maximum(most, literal(most, 0))) - wide(minimum(least, literal(least, 0)))) /
         wide(count);
}

void define_formulas(Registry& registry) {
  const PointwiseOptions with_count = {.domain = Domain::floating, .parameters = {"count"}};
  registry.add(pointwise(
      "relight::step_for_range(Tensor least, Tensor most, float count) -> Tensor", with_count,
      [](Expr least, Expr most, Expr count) {
        // FBGEMM allows no smaller step.
        return maximum(cast(spacing(least, most, count), least.dtype()), literal(least, 6.1e-5));
      }));
  registry.add(
      pointwise("relight::zero_for_range(Tensor least, Tensor most, float count) -> Tensor",
                with_count, [](Expr least, Expr most, Expr count) {
                  const Expr below = -cast(minimum(least, literal(least, 0)), DType::float64);
                  const Expr zero = cast(round(below / spacing(least, most, count)), least.dtype());
                  return where(is_nan(zero), literal(zero, 0), zero);
                }));
  registry.add(
      pointwise("relight::scale_sums(Tensor sums, Tensor scales, Tensor scale) -> Tensor", {},
                [](Expr sums, Expr scales, Expr scale) { return sums * (scales * scale); }));
  registry.add(pointwise(
      "relight::steps_from(Tensor self, Tensor inverse_scale, Tensor zero, float count) -> Tensor",
      with_count, [](Expr x, Expr inverse_scale, Expr zero, Expr count) {
        return clamp(round(x * inverse_scale), -zero, count - zero);
      }));
}

/// Each step stands for `scale`, a float32 of rank 0. `offset` and `span` are those of the integer
/// layers.
void define_sums(Registry& registry) {
  add(registry, "relight::real_weight({weights} packed) -> Tensor", R"(
      weight, bias, scales = packed
      return weight.float() * ops.relight.place_dims(scales, [0], weight.dim())
  )");
  add(registry,
      "relight::linear_on_steps(Tensor steps, Tensor scale, Tensor offset, int span, {weights} "
      "packed) -> Tensor",
      R"(
      weight, bias, scales = packed
      sums = torch.linear(steps, weight) if weight.is_floating_point() else ops.relight.integer_linear(steps, weight, offset, span)
      y = ops.relight.scale_sums(sums, scales, scale)
      return y if bias is None else y + bias
  )");
  add(registry, "relight::convolve_numbers(Tensor x, {convolution} packed) -> Tensor", R"(
      weights, stride, padding, dilation, extra, groups, is_transposed = packed
      return torch.convolution(x, ops.relight.real_weight(weights), weights[1], stride, padding, dilation, is_transposed, extra, groups)
  )");
  add(registry,
      "relight::convolve_steps(Tensor steps, Tensor scale, int offset, int span, {convolution} "
      "packed) -> Tensor",
      R"(
      weights, stride, padding, dilation, extra, groups, is_transposed = packed
      weight, bias, scales = weights
      if weight.is_floating_point():
          sums = torch.convolution(steps, weight, None, stride, padding, dilation, is_transposed, extra, groups)
      else:
          # Padding must be a level too.
          sums = ops.relight.integer_convolution(steps, weight, offset, span if 0 <= offset and offset <= span else max(span, 256), stride, padding, dilation, groups)
      along_filters = [-1] + [1] * (weight.dim() - 2)
      y = ops.relight.scale_sums(sums, scales.view(along_filters), scale)
      return y if bias is None else y + bias.view(along_filters)
  )");
}

/// Defines the float32 results of a layer on a quantized input, and on one that is rounded now.
void define_results(Registry& registry) {
  add(registry, "relight::static_linear(Tensor x, {weights} packed) -> Tensor", R"(
      grid = ops.relight.grid_of(x)
      if grid is None:
          return torch.linear(x.dequantize(), ops.relight.real_weight(packed), packed[1])
      least, most = ops.relight.level_range(grid[2])
      scale, offset = ops.relight.scalar_tensor(grid[0], torch.float32), ops.relight.scalar_tensor(grid[1] - least, torch.int32)
      return ops.relight.linear_on_steps(ops.relight.steps_on(x, grid), scale, offset, most - least, packed)
  )");
  add(registry, "relight::static_convolution(Tensor x, {convolution} packed) -> Tensor", R"(
      grid = ops.relight.grid_of(x)
      if grid is None:
          return ops.relight.convolve_numbers(x.dequantize(), packed)
      least, most = ops.relight.level_range(grid[2])
      scale = ops.relight.scalar_tensor(grid[0], torch.float32)
      return ops.relight.convolve_steps(ops.relight.steps_on(x, grid), scale, grid[1] - least, most - least, packed)
  )");
  // Rounds the input to so many steps, which span its elements.
  add(registry, "relight::dynamic_linear(Tensor x, {weights} packed, int count) -> Tensor", R"(
      weight, bias, scales = packed
      if count == 0 or weight.dtype == torch.float16:
          y = torch.linear(x, weight.float(), bias)
      else:
          least, most = (x.min(), x.max()) if x.numel() > 0 else (x.sum(), x.sum())
          steps = float(count)
          scale, zero = ops.relight.step_for_range(least, most, steps), ops.relight.zero_for_range(least, most, steps)
          y = ops.relight.linear_on_steps(ops.relight.steps_from(x, scale.reciprocal(), zero, steps), scale, zero, count, packed)
      return y
  )");
}

void define_linear(Registry& registry) {
  registry.add(opaque(
      with_types("quantized::linear_prepack(Tensor(a) W, Tensor(a)? B=None) -> ({weights})"),
      [](const Tensor& weight, const Value& bias) { return pack_weights(weight, bias); },
      portable));
  add(registry, "quantized::linear_prepack_fp16(Tensor W, Tensor? B=None) -> ({weights})",
      "return W.clamp(-65504., 65504.).half(), B, W.new_ones([1])");
  for (const std::string_view suffix : {"", "_fp16"}) {
    add(registry,
        fmt::format("quantized::linear_unpack{}({{weights}} W_prepack) -> (Tensor W_origin, "
                    "Tensor? B_origin)",
                    suffix),
        "return ops.relight.real_weight(W_prepack), W_prepack[1]");
  }
  const auto add_static = [&](std::string_view name, std::string_view expression,
                              std::string_view more = "") {
    add(registry,
        fmt::format("quantized::{}(Tensor X, {{weights}} W_prepack, float Y_scale_i, int "
                    "Y_zero_point_i{}) -> Tensor",
                    name, more),
        fmt::format("y = ops.relight.static_linear(X, W_prepack)\nreturn "
                    "ops.relight.requantize({}, X, Y_scale_i, Y_zero_point_i)",
                    expression));
  };
  add_static("linear", "y");
  add_static("linear_relu", "y.relu()");
  add_static("linear_tanh", "y.tanh()");
  add_static("linear_leaky_relu", "torch.leaky_relu(y, negative_slope)", ", float negative_slope");
  for (const auto& [infix, activation] : {std::pair{"", ""}, {"_relu", ".relu()"}}) {
    add(registry,
        fmt::format("quantized::linear{}_dynamic(Tensor X, {{weights}} W_prepack, bool "
                    "reduce_range=False) -> Tensor",
                    infix),
        fmt::format(
            "return ops.relight.dynamic_linear(X, W_prepack, 127 if reduce_range else 255){}",
            activation));
    add(registry,
        fmt::format("quantized::linear{}_dynamic_fp16(Tensor X, {{weights}} W_prepack) -> Tensor",
                    infix),
        fmt::format("return ops.relight.dynamic_linear(X, W_prepack, 0){}", activation));
  }
}

/// The setting for an image with one row, if it is one for a sequence.
Sizes for_images(Sizes setting, int64_t neutral) {
  if (setting.size() == 1) setting.insert(setting.begin(), neutral);
  return setting;
}

Value prepack(Tensor weight, const Value& bias, const ConvolutionSettings& given) {
  if (weight.rank() == 3)
    weight = Registry::builtin()
                 .get("aten::unsqueeze")
                 .call(std::array<Value, 2>{weight, 2})
                 .as_tensor();
  return pack_convolution(
      weight, bias,
      {for_images(given.stride, 1), for_images(given.padding, 0), for_images(given.dilation, 1),
       for_images(given.output_padding, 0), given.groups, given.is_transposed});
}

void define_convolution_packing(Registry& registry, std::string_view rank) {
  const auto schema = [&](std::string_view kind, std::string_view extra) {
    return with_types(
        fmt::format("quantized::conv{}{}_prepack(Tensor(a) weight, Tensor(a)? bias, int[] stride, "
                    "int[] padding, "
                    "{}int[] dilation, int groups) -> ({{convolution}})",
                    kind, rank, extra));
  };
  registry.add(opaque(
      schema("", ""),
      [](const Tensor& weight, const Value& bias, const Sizes& stride, const Sizes& padding,
         const Sizes& dilation, int64_t groups) {
        return prepack(weight, bias,
                       {stride, padding, dilation, Sizes(stride.size(), 0), groups, false});
      },
      portable));
  registry.add(opaque(
      schema("_transpose", "int[] output_padding, "),
      [](const Tensor& weight, const Value& bias, const Sizes& stride, const Sizes& padding,
         const Sizes& extra, const Sizes& dilation, int64_t groups) {
        return prepack(weight, bias, {stride, padding, dilation, extra, groups, true});
      },
      portable));
}

void define_convolutions(Registry& registry, std::string_view rank) {
  define_convolution_packing(registry, rank);
  const std::string_view as_image = rank == "1d" ? ".unsqueeze(2)" : "";
  const std::string_view as_given = rank == "1d" ? ".squeeze(2)" : "";
  const auto add_static = [&](const std::string& name, std::string_view parameters,
                              std::string_view expression) {
    add(registry,
        fmt::format(
            "quantized::{}(Tensor qx, {}, float output_scale, int output_zero_point) -> Tensor",
            name, parameters),
        fmt::format("y = ops.relight.static_convolution(qx{}, packed_weight){}\n"
                    "return ops.relight.requantize({}, qx, output_scale, output_zero_point)",
                    as_image, as_given, expression));
  };
  constexpr std::string_view packed = "{convolution} packed_weight";
  add_static(fmt::format("conv_transpose{}", rank), packed, "y");
  for (const auto& [suffix, activation] : {std::pair{"", ""}, {"_relu", ".relu()"}}) {
    const std::string name = fmt::format("conv{}{}", rank, suffix);
    add_static(name + ".new", packed, fmt::format("y{}", activation));
    // Older files repeat the settings that the packed layer has.
    add_static(name,
               fmt::format("{}, int[] stride, int[] padding, int[] dilation, int groups", packed),
               fmt::format("y{}", activation));
    if (rank == "2d")
      add_static(fmt::format("conv2d_add{}", suffix), fmt::format("Tensor qaccum, {}", packed),
                 fmt::format("(y + qaccum.dequantize()){}", activation));
  }
  for (const std::string_view kind : {"", "_transpose"}) {
    add(registry,
        fmt::format("quantized::conv{}{}_unpack({}) -> (Tensor weight, Tensor? bias)", kind, rank,
                    packed),
        fmt::format("return ops.relight.real_weight(packed_weight[0]){}, packed_weight[0][1]",
                    as_given));
  }
}

}  // namespace

void define_quantized_layers(Registry& registry) {
  define_formulas(registry);
  define_sums(registry);
  define_results(registry);
  define_linear(registry);
  for (const std::string_view rank : {"1d", "2d", "3d"}) define_convolutions(registry, rank);
  // PyTorch 1.3 and 1.4 name no rank.
  add(registry,
      "quantized::conv_prepack(Tensor(a) weight, Tensor(a)? bias, int[] stride, int[] padding, "
      "int[] dilation, int groups) -> ({convolution})",
      "return ops.quantized.conv2d_prepack(weight, bias, stride, padding, dilation, groups)");
  add(registry,
      "quantized::conv_unpack({convolution} packed_weight) -> (Tensor weight, Tensor? bias)",
      "return ops.quantized.conv2d_unpack(packed_weight)");
}

}  // namespace relight
