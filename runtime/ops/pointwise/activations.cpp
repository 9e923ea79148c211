#include <numbers>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;

Expr leaky(Expr x, Expr slope) { return where(x > 0, x, x * slope); }

void define_rectifiers(Registry& registry) {
  const PointwiseOptions numeric = {.domain = Domain::numeric};
  add_pointwise(registry, Schemas::unary({"relu"}), numeric, [](Expr x) { return maximum(0, x); });
  add_pointwise(registry, Schemas::unary({"relu6"}), numeric,
                [](Expr x) { return clamp(x, 0, 6); });
  add_pointwise_of_fitting_numbers(
      registry, {{"hardtanh"}, {"(Tensor self, Scalar min_val=-1, Scalar max_val=1)"}},
      {.domain = Domain::numeric, .parameters = {"min_val", "max_val"}},
      [](Expr x, Expr low, Expr high) { return clamp(x, low, high); });
  add_pointwise_of_fitting_numbers(
      registry, {{"threshold"}, {"(Tensor self, Scalar threshold, Scalar value)"}},
      {.domain = Domain::numeric, .parameters = {"threshold", "value"}},
      [](Expr x, Expr threshold, Expr value) { return where(x <= threshold, value, x); });
  registry.add(pointwise("aten::leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor",
                         {.domain = Domain::floating, .parameters = {"negative_slope"}}, leaky));

  registry.add(pointwise("aten::_prelu_kernel(Tensor self, Tensor weight) -> Tensor",
                         {.domain = Domain::floating}, leaky));
  registry.add(composite("aten::prelu(Tensor self, Tensor weight) -> Tensor", R"(
    if weight.dim() > 1 or weight.dtype != self.dtype:
        raise RuntimeError("prelu: the weight must be a scalar or a vector, of the input's dtype")
    if weight.numel() == 1:
        return torch._prelu_kernel(self, weight.reshape([]))
    if self.dim() < 2 or self.size(1) != weight.numel():
        raise RuntimeError("prelu: Mismatch of parameter numbers and input channel size")
    slopes = weight
    for _ in range(self.dim() - 2):
        slopes = slopes.unsqueeze(-1)
    return torch._prelu_kernel(self, slopes)
  )"));
}

void define_exponential_units(Registry& registry) {
  registry.add(pointwise(
      "aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor",
      {.domain = Domain::floating, .parameters = {"alpha", "scale", "input_scale"}},
      [](Expr x, Expr alpha, Expr scale, Expr input_scale) {
        return where(x > 0, x * scale, expm1(x * input_scale) * (alpha * scale));
      }));
  registry.add(composite("aten::selu(Tensor self) -> Tensor",
                         "return torch.elu(self, 1.6732632423543772, 1.0507009873554805)"));
  registry.add(composite("aten::celu(Tensor self, Scalar alpha=1.0) -> Tensor", R"(
    if float(alpha) == 0.0:
        raise RuntimeError("ZeroDivisionError: alpha cannot be 0 for CELU")
    return torch.elu(self, alpha, 1, 1.0 / float(alpha))
  )"));
  registry.add(
      pointwise("aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor",
                {.domain = Domain::floating, .parameters = {"beta", "threshold"}},
                [](Expr x, Expr beta, Expr threshold) {
                  return where(x * beta > threshold, x, log1p(exp(x * beta)) / beta);
                }));
}

void define_gates(Registry& registry) {
  const PointwiseOptions floating = {.domain = Domain::floating};
  add_pointwise(registry, Schemas::unary({"sigmoid", "special_expit"}),
                {.domain = Domain::to_floating}, sigmoid);
  add_pointwise(registry, Schemas::unary({"log_sigmoid"}),
                {.domain = Domain::floating, .order = PointwiseOptions::Order::contiguous},
                [](Expr x) { return minimum(0, x) - log1p(exp(-abs(x))); });
  add_pointwise(registry, Schemas::unary({"silu"}), floating,
                [](Expr x) { return x / (1 + exp(-x)); });
  add_pointwise(registry, Schemas::unary({"mish"}), floating,
                [](Expr x) { return x * tanh(log1p(exp(x))); });
  add_pointwise(registry, Schemas::unary({"hardsigmoid"}), floating,
                [](Expr x) { return clamp(x + 3, 0, 6) / 6; });
  add_pointwise(registry, Schemas::unary({"hardswish"}), floating,
                [](Expr x) { return x * clamp(x + 3, 0, 6) / 6; });

  registry.add(pointwise("relight::gated(Tensor self, Tensor gate) -> Tensor", floating,
                         [](Expr x, Expr gate) { return x * sigmoid(gate); }));
  registry.add(composite("aten::glu(Tensor self, int dim=-1) -> Tensor", R"(
    half = self.size(dim) // 2
    if 2 * half != self.size(dim):
        raise RuntimeError("glu: Halving dimension must be even")
    return ops.relight.gated(self.narrow(dim, 0, half), self.narrow(dim, half, half))
  )"));
}

void define_gelu(Registry& registry) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  const PointwiseOptions floating = {.domain = Domain::floating};
  registry.add(pointwise("relight::gelu_erf(Tensor self) -> Tensor", floating,
                         [](Expr x) { return 0.5 * x * (1 + erf(x * (1 / sqrt2))); }));
  registry.add(pointwise("relight::gelu_tanh(Tensor self) -> Tensor", floating, [](Expr x) {
    return 0.5 * x * (1 + tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * (square(x) * x))));
  }));
  registry.add(composite(R"(aten::gelu(Tensor self, *, str approximate="none") -> Tensor)", R"(
    if approximate == "none":
        return ops.relight.gelu_erf(self)
    elif approximate == "tanh":
        return ops.relight.gelu_tanh(self)
    else:
        raise RuntimeError("approximate argument must be either none or tanh.")
  )"));
}

void define_shrinks(Registry& registry) {
  const PointwiseOptions options = {.domain = Domain::floating, .parameters = {"lambd"}};
  registry.add(pointwise("aten::hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor", options,
                         [](Expr x, Expr margin) { return where(abs(x) <= margin, 0, x); }));
  registry.add(pointwise(
      "relight::softshrink(Tensor self, Scalar lambd) -> Tensor", options,
      [](Expr x, Expr margin) { return where(abs(x) <= margin, 0, x - copy_sign(margin, x)); }));
  registry.add(composite("aten::softshrink(Tensor self, Scalar lambd=0.5) -> Tensor", R"(
    if float(lambd) < 0.0:
        raise RuntimeError("softshrink: lambda must be greater or equal to 0")
    return ops.relight.softshrink(self, lambd)
  )"));
}

}  // namespace

void define_activations(Registry& registry) {
  define_rectifiers(registry);
  define_exponential_units(registry);
  define_gates(registry);
  define_gelu(registry);
  define_shrinks(registry);
}

}  // namespace relight
