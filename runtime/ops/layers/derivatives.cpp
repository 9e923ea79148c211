// The derivatives of convolutions, pools, resizings and batch norms.

#include "runtime/autograd/derivatives.h"

#include <fmt/core.h>

#include "runtime/ops/layers/families.h"

namespace relight {
namespace {

/// `images` were convolved to `outputs`, and one of the two is a gradient. The batch takes the
/// place of the channels, and the stride that of the dilation.
std::string of_filters(std::string_view images, std::string_view outputs) {
  return fmt::format(R"(
      batches = {}.unflatten(1, [groups, -1]).transpose(0, 2).flatten(1, 2)
      sums = ops.relight.convolution(batches, {}.transpose(0, 1), None, dilation, padding, stride, groups)
      ops.relight.resized(sums.transpose(0, 1), operand.size()))",
                     images, outputs);
}

void differentiate_convolutions(Derivatives& all) {
  const std::string of_bias = "grad.sum([0] + ops.relight.dim_range(2, grad.dim()))";
  all.add({"relight::convolution"}, {{"input", R"(
      spread = ops.relight.transposed_convolution(grad, weight, None, stride, [0], dilation, [0], groups)
      margins = ops.relight.per_spatial_dim(grad, padding, grad.dim() - 2)
      pads: List[int] = []
      for i in range(len(margins)):
          pads += [-margins[-1 - i], operand.size(-1 - i) + margins[-1 - i] - spread.size(-1 - i)]
      ops.relight.constant_pad(spread, pads))"},
                                     {"weight", of_filters("input", "grad")},
                                     {"bias", of_bias}});
  all.add({"relight::transposed_convolution"}, {{"input", R"(
      sums = ops.relight.convolution(grad, weight, None, stride, padding, dilation, groups)
      ops.relight.resized(sums, operand.size()))"},
                                                {"weight", of_filters("grad", "input")},
                                                {"bias", of_bias}});
}

/// A map that treats each of the last `count` dimensions by itself has a matrix for each, which is
/// its `image` of an identity matrix.
std::string separable(std::string_view count, std::string_view image) {
  return fmt::format(R"(
      count, gradient = {}, grad
      for i in range(count):
          identity = torch.eye(operand.size(i - count), dtype=grad.dtype).unsqueeze(1)
          matrix = {}.squeeze(1)
          gradient = torch.linear(gradient.movedim(i - count, -1), matrix).movedim(-1, i - count)
      gradient)",
                     count, image);
}

void differentiate_pools(Derivatives& all) {
  const auto to_winners = [](std::string_view count) {
    return fmt::format(R"(
      sums = grad.new_zeros(operand.size())
      sums.flatten(-{0}).scatter_add_(-1, result1.flatten(-{0}), grad.flatten(-{0}))
      sums)",
                       count);
  };
  all.add({"relight::window_maxima"}, to_winners("len(kernel_size)"));
  all.add({"relight::adaptive_maxima"}, to_winners("len(output_size)"));
  all.add({"relight::fractional_maxima"},
          {{"planes", to_winners("(grad.dim() - 1)")}, {"samples", no_gradient}});
  all.add(
      {"relight::adaptive_averages"},
      separable("len(output_size)", "ops.relight.adaptive_averages(identity, [output_size[i]])"));
  all.add({"relight::window_averages"},
          separable("len(kernel_size)", R"(ops.relight.window_averages(
              identity, [kernel_size[i]], [stride[i % len(stride)] if len(stride) > 0 else kernel_size[i]],
              [padding[i % len(padding)]], ceil_mode, count_include_pad,
              None if divisor is None else divisor if i == 0 else 1))"));
  for (const std::string_view filter : {"nearest", "nearest_exact", "linear", "cubic",
                                        "smooth_linear", "smooth_cubic", "smooth_lanczos"}) {
    all.add({fmt::format("relight::resample_{}", filter)},
            separable("len(size)", fmt::format("ops.relight.resample_{}(identity, [size[i]], "
                                               "align_corners, scales[i:i + 1])",
                                               filter)));
  }
}

void differentiate_batch_norm(Derivatives& all) {
  constexpr std::string_view factors = R"(
      others = [0] + ops.relight.dim_range(2, grad.dim())
      inverse = (var + eps).rsqrt()
      )";
  constexpr std::string_view scale = "(inverse if weight is None else inverse * weight)";
  constexpr std::string_view moment =
      "(grad * (input - ops.relight.place_dims(mean, [1], grad.dim()))).sum(others)";
  all.add({"relight::normalize_channels"},
          {{"input",
            fmt::format("{}grad * ops.relight.place_dims({}, [1], grad.dim())", factors, scale)},
           {"weight", fmt::format("{}{} * inverse", factors, moment)},
           {"bias", "grad.sum([0] + ops.relight.dim_range(2, grad.dim()))"},
           {"mean", fmt::format("{}-grad.sum(others) * {}", factors, scale)},
           {"var", fmt::format("{}-0.5 * {} * {} * inverse * inverse", factors, moment, scale)}});
}

}  // namespace

void differentiate_layers(Derivatives& all) {
  differentiate_convolutions(all);
  differentiate_pools(all);
  differentiate_batch_norm(all);
}

}  // namespace relight
