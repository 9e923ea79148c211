// Composites that reduce, subtract what they found, and reduce again. Their inner reductions give
// float32 for a 16-bit float, so promotion widens all that follows, and the end rounds once.

#include <algorithm>

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/reductions/families.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

void define_moments(Registry& registry) {
  registry.add(reduction("relight::center(Tensor self, int[1]? dim, bool keepdim=True) -> Tensor",
                         {.domain = Domain::floating,
                          .initial = initially<0>,
                          .combine = combined_by<Primitive::add>,
                          .finish = [](const ReducedWhole& whole) {
                            return std::vector{whole.state[0] / whole.count};
                          }}));
  registry.add(reduction(
      "relight::mean_square(Tensor self, int[1]? dim, bool keepdim=True, Scalar correction=0) "
      "-> Tensor",
      {.domain = Domain::floating,
       .initial = initially<0>,
       .start = [](const ReducedElement& element) { return ReductionState{square(element.value)}; },
       .combine = combined_by<Primitive::add>,
       .finish =
           [](const ReducedWhole& whole) {
             return std::vector{whole.state[0] / maximum(0, whole.count - whole.parameter)};
           }}));
}

/// `value` is an expression over `variance` and `mean`.
void define_spread(Registry& registry, std::string_view name, std::string_view results,
                   std::string_view value) {
  const auto add_overload = [&](std::string_view signature, std::string_view body) {
    registry.add(composite(fmt::format("aten::{}{} -> {}", name, signature, results), body));
  };
  add_overload("(Tensor self, bool unbiased=True)",
               fmt::format("return torch.{}(self, correction=int(unbiased))", name));
  add_overload(
      ".dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False)",
      fmt::format("return torch.{}(self, dim, correction=int(unbiased), keepdim=keepdim)", name));
  add_overload(
      ".correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False)",
      fmt::format(R"(
    mean = ops.relight.center(self, dim)
    lost = 1.0 if correction is None else float(correction)
    variance = ops.relight.mean_square(self - mean, dim, keepdim, lost)
    return {}
  )",
                  value));
}

void define_spreads(Registry& registry) {
  // It differs from `sqrt` only in its derivative, which is 0 at 0.
  registry.add(pointwise("relight::deviation(Tensor self) -> Tensor", {.domain = Domain::floating},
                         [](Expr variance) { return sqrt(variance); }));
  define_spread(registry, "var", "Tensor", "variance.to(self.dtype)");
  define_spread(registry, "std", "Tensor", "ops.relight.deviation(variance).to(self.dtype)");
  define_spread(registry, "var_mean", "(Tensor, Tensor)",
                "variance.to(self.dtype), mean.view(variance.size()).to(self.dtype)");
  define_spread(
      registry, "std_mean", "(Tensor, Tensor)",
      "ops.relight.deviation(variance).to(self.dtype), mean.view(variance.size()).to(self.dtype)");
}

void define_softmax(Registry& registry) {
  registry.add(pointwise("relight::exp_difference(Tensor self, Tensor peak) -> Tensor",
                         {.domain = Domain::floating},
                         [](Expr x, Expr peak) { return exp(x - peak); }));
  const std::string_view inner = "(Tensor self, int dim, bool half_to_float)";
  add_composites(registry, {{"_softmax"}, {inner}}, R"(
    scores, dtype = self.contiguous(), self.dtype
    powers = ops.relight.exp_difference(scores, ops.relight.peak(scores, dim))
    return (powers / powers.sum([dim], True)).to(dtype)
  )");
  add_composites(registry, {{"_log_softmax"}, {inner}}, R"(
    scores, dtype = self.contiguous(), self.dtype
    shifted = scores - ops.relight.peak(scores, dim)
    return (shifted - shifted.exp().sum([dim], True).log()).to(dtype)
  )");

  for (const std::string_view name : {"softmax", "log_softmax"}) {
    const std::string body = fmt::format(
        "return torch._{}(self if dtype is None else self.to(dtype), dim, False)", name);
    add_composites(registry, {{name}, {".int(Tensor self, int dim, ScalarType? dtype=None)"}},
                   body);
    add_composites(
        registry,
        {{fmt::format("special_{}", name)}, {"(Tensor self, int dim, ScalarType? dtype=None)"}},
        body);
  }

  add_composites(
      registry,
      {{"logsumexp", "special_logsumexp"}, {"(Tensor self, int[1] dim, bool keepdim=False)"}}, R"(
    peak = ops.relight.finite_peak(self, dim)
    total = ops.relight.exp_difference(self, peak).sum(dim, keepdim)
    result = total.log() + peak.view(total.size())
    return result.to(self.dtype) if self.is_floating_point() else result
  )");
}

/// The last dimensions of the input, once it and the optional factors are seen to have the shape.
constexpr auto normalized_dims = []<class Size>(const LayoutOf<Size>& input,
                                                const SizesOf<Size>& shape,
                                                const std::optional<LayoutOf<Size>>& weight,
                                                const std::optional<LayoutOf<Size>>& bias) {
  const auto count = static_cast<int64_t>(shape.size());
  check(count > 0, "Expected normalized_shape to be at least 1-dimensional");
  if (count > input.rank() || !std::equal(shape.begin(), shape.end(), input.sizes.end() - count)) {
    fail("Given normalized_shape={}, expected an input that ends in it, but got input of size {}",
         sizes_text(shape), sizes_text(input.sizes));
  }
  for (const auto* factor : {&weight, &bias}) {
    if (!*factor || (*factor)->sizes == shape) continue;
    fail("Expected weight and bias to be of normalized_shape={}, but got shape {}",
         sizes_text(shape), sizes_text((*factor)->sizes));
  }
  SizesOf<Size> dims;
  for (int64_t dim = -count; dim < 0; ++dim) dims.emplace_back(dim);
  return dims;
};

void define_layer_norms(Registry& registry) {
  registry.add(
      query("relight::normalized_dims(Tensor input, int[] normalized_shape, Tensor? weight, "
            "Tensor? bias) -> int[]",
            normalized_dims));

  const std::string normalize = R"(
    dims = ops.relight.normalized_dims(input, normalized_shape, weight, bias)
    rows = input.contiguous()
    mean = ops.relight.center(rows, dims)
    deviation = rows - mean
    scale = torch.rsqrt(ops.relight.mean_square(deviation, dims) + eps)
    result = deviation * scale
    if weight is not None:
        result = result * weight
    if bias is not None:
        result = result + bias
    return result.to(input.dtype))";
  registry.add(
      composite("aten::layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
                "Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor",
                normalize));
  registry.add(
      composite("aten::native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, "
                "Tensor? bias, float eps) -> (Tensor, Tensor, Tensor)",
                normalize + ", mean.to(input.dtype), scale.to(input.dtype)"));

  registry.add(
      composite("aten::rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "
                "float? eps=None) -> Tensor",
                R"(
    dims = ops.relight.normalized_dims(input, normalized_shape, weight, None)
    least = 2.220446049250313e-16 if input.dtype == torch.float64 else 1.1920928955078125e-07
    rows = input.contiguous()
    mean_square = ops.relight.mean_square(rows, dims)
    result = rows * torch.rsqrt(mean_square + (least if eps is None else eps))
    if weight is not None:
        result = result * weight
    return ops.relight.in_format_of(result.to(input.dtype), input)
  )"));
}

}  // namespace

void define_standardizations(Registry& registry) {
  define_moments(registry);
  define_spreads(registry);
  define_softmax(registry);
  define_layer_norms(registry);
}

}  // namespace relight
