// Each of these does in float32 what its name says, and rounds the result to the grid that it is
// given.

#include "runtime/operator/define.h"
#include "runtime/ops/quantized/families.h"

namespace relight {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 2> with_and_without_relu = {
    {{"", ""}, {"_relu", ".relu()"}}};

/// `expression` gives the result from `x`, which has the numbers of the parameter `input`.
void add_unary(Registry& registry, std::string_view name, std::string_view parameters,
               std::string_view expression, std::string_view later_parameters = "") {
  registry.add(composite(
      fmt::format(
          "quantized::{}(Tensor input, {}float output_scale, int output_zero_point{}) -> Tensor",
          name, parameters, later_parameters),
      fmt::format("x = input.dequantize()\nreturn ops.relight.requantize({}, input, output_scale, "
                  "output_zero_point)",
                  expression)));
}

void define_activations(Registry& registry) {
  add_unary(registry, "hardswish", "", "torch.hardswish(x)");
  add_unary(registry, "sigmoid", "", "torch.sigmoid(x)");
  add_unary(registry, "softmax", "int dim, ", "x.softmax(dim)");
  add_unary(registry, "leaky_relu", "Scalar negative_slope, bool inplace, ",
            "torch.leaky_relu(x, negative_slope)");
  add_unary(registry, "prelu", "Tensor weight, ", "torch.prelu(x, weight.dequantize())");
  add_unary(registry, "celu", "", "torch.celu(x, alpha)", ", Scalar alpha=1");
  add_unary(registry, "elu", "", "torch.elu(x, alpha, scale, input_scale)",
            ", Scalar alpha=1, Scalar scale=1, Scalar input_scale=1");
  add_unary(registry, "dropout", "", "x", ", Scalar p=0.5, bool training=False");

  // These keep their operand's grid.
  registry.add(composite("quantized::relu6(Tensor(a!) qx, bool inplace=False) -> Tensor(a!)",
                         "return qx.clamp_(0., 6.) if inplace else qx.clamp(0., 6.)"));
  registry.add(
      composite("quantized::clamp(Tensor qx, Scalar? min=None, Scalar? max=None) -> Tensor",
                "return qx.clamp(min, max)"));
  registry.add(
      composite("quantized::threshold(Tensor qx, Scalar threshold, Scalar value) -> Tensor",
                "return torch.threshold(qx, threshold, value)"));
  for (const int rank : {1, 2}) {
    registry.add(composite(
        fmt::format(
            "quantized::max_pool{}d(Tensor qx, int[] kernel_size, int[] stride, int[] padding, "
            "int[] dilation, bool ceil_mode) -> Tensor",
            rank),
        fmt::format(
            "return torch.max_pool{}d(qx, kernel_size, stride, padding, dilation, ceil_mode)",
            rank)));
  }
}

void define_norms(Registry& registry) {
  constexpr std::string_view affine = "Tensor? weight, Tensor? bias";
  add_unary(registry, "layer_norm", fmt::format("int[] normalized_shape, {}, float eps, ", affine),
            "torch.layer_norm(x, normalized_shape, weight, bias, eps)");
  add_unary(registry, "group_norm", fmt::format("int num_groups, {}, float eps, ", affine),
            "torch.group_norm(x, num_groups, weight, bias, eps)");
  add_unary(registry, "instance_norm", fmt::format("{}, float eps, ", affine),
            "torch.group_norm(x, x.size(1), weight, bias, eps)");
  for (const std::string_view rank : {"", "1d", "2d", "3d"}) {
    for (const auto& [suffix, activation] : with_and_without_relu) {
      add_unary(registry, fmt::format("batch_norm{}{}", rank, suffix),
                fmt::format("{}, Tensor mean, Tensor var, float eps, ", affine),
                fmt::format("torch.batch_norm(x, weight, bias, mean, var, False, 0., eps, False){}",
                            activation));
    }
  }
}

void define_pairs(Registry& registry) {
  const auto add = [&](std::string_view name, std::string_view expression) {
    registry.add(composite(
        fmt::format("quantized::{}(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor",
                    name),
        fmt::format("a, b = qa.dequantize(), qb.dequantize()\nreturn ops.relight.requantize({}, "
                    "qa, scale, zero_point)",
                    expression)));
  };
  add("matmul", "a @ b");
  for (const auto& [suffix, activation] : with_and_without_relu) {
    add(fmt::format("add{}", suffix), fmt::format("(a + b){}", activation));
    add(fmt::format("mul{}", suffix), fmt::format("(a * b){}", activation));
    registry.add(composite(
        fmt::format(
            "quantized::cat{}(Tensor[] qx, int dim, float? scale, int? zero_point) -> Tensor",
            suffix),
        fmt::format(R"(
      return ops.relight.requantize(
          torch.cat(qx, dim){}, qx[0], qx[0].q_scale() if scale is None else scale,
          qx[0].q_zero_point() if zero_point is None else zero_point))",
                    activation)));
  }
}

/// A number moves or stretches the grid, so that the levels can mostly stay as they are.
void define_with_numbers(Registry& registry) {
  registry.add(composite("relight::quantized_add(Tensor self, float number) -> Tensor", R"(
      scale, zero, dtype = ops.relight.required_grid(self)
      least, most = ops.relight.level_range(dtype)
      steps = int(round(number / scale))
      moved = zero - steps
      stretch = (max(most, moved) - min(least, moved)) / (most - least)
      return ops.relight.rounded_to(self.dequantize() + steps * scale, (scale * stretch, min(max(moved, least), most), dtype))
  )"));
  registry.add(composite("relight::quantized_mul(Tensor self, float number) -> Tensor", R"(
      scale, zero, dtype = ops.relight.required_grid(self)
      least, most = ops.relight.level_range(dtype)
      if number == 0.:
          grid = (1., 0, dtype)
      else:
          grid = (scale * abs(number), zero if number > 0. else least + most - zero, dtype)
      return ops.relight.rounded_to(self.dequantize() * number, grid)
  )"));
  for (const std::string_view name : {"add", "mul"}) {
    for (const auto& [suffix, activation] : with_and_without_relu) {
      const std::string body =
          fmt::format("return ops.relight.quantized_{}(qa, float(b)){}", name, activation);
      for (const std::string_view form :
           {"{}{}.Scalar(Tensor qa, Scalar b)", "{}{}.Scalar2(Scalar b, Tensor qa)",
            "{}_scalar{}(Tensor qa, Scalar b)", "{}_scalar{}.Tensor(Tensor qa, Tensor b)"}) {
        registry.add(composite(
            fmt::format("quantized::{} -> Tensor", fmt::format(fmt::runtime(form), name, suffix)),
            body));
      }
    }
  }
}

}  // namespace

void define_quantized_elements(Registry& registry) {
  define_activations(registry);
  define_norms(registry);
  define_pairs(registry);
  define_with_numbers(registry);
}

}  // namespace relight
