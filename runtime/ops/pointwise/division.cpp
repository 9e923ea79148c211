#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;

constexpr IntegerRefusal zero_divisor = {"other", [](Expr divisor) { return divisor == 0; },
                                         "ZeroDivisionError: integer division or modulo by zero"};

/// Whether a truncated quotient that left this remainder lies above the floored one.
Expr overshoots(Expr remainder, Expr divisor) {
  return (remainder != 0) & ((remainder < 0) ^ (divisor < 0));
}

Expr floored_remainder(Expr a, Expr b) {
  const Expr remainder = a % b;
  return where(overshoots(remainder, b), remainder + b, remainder);
}

Expr floored_quotient(Expr a, Expr b) {
  const Expr remainder = a % b;
  const Expr excess = cast(overshoots(remainder, b), a.dtype());
  if (!is_floating(a.dtype())) return a / b - excess;

  // This is Python's method. Flooring `a / b` would be one too high where that rounds up to an
  // integer.
  const Expr nearly_whole = (a - remainder) / b - excess;
  const Expr below = floor(nearly_whole);
  const Expr whole = where(nearly_whole - below > 0.5, below + 1, below);
  return where(b == 0, a / b, where(nearly_whole == 0, copy_sign(0, a / b), whole));
}

}  // namespace

void define_division(Registry& registry) {
  add_pointwise(registry, Schemas::tensor_or_scalar({"div", "divide", "true_divide"}),
                {.domain = Domain::to_floating, .unrounded = "other"},
                [](Expr a, Expr b) { return a / b; });
  add_pointwise(registry, Schemas::unary({"reciprocal"}), {.domain = Domain::to_floating},
                [](Expr x) { return 1 / x; });

  const PointwiseOptions quotient = {
      .domain = Domain::numeric, .unrounded = "other", .refusal = zero_divisor};
  add_pointwise(
      registry,
      {{"floor_divide"}, {"(Tensor self, Tensor other)", ".Scalar(Tensor self, Scalar other)"}},
      quotient, floored_quotient);
  for (const std::string_view schema :
       {"relight::truncating_divide.Tensor(Tensor self, Tensor other) -> Tensor",
        "relight::truncating_divide.Scalar(Tensor self, Scalar other) -> Tensor"}) {
    registry.add(pointwise(schema, quotient, [](Expr a, Expr b) { return trunc(a / b); }));
  }
  add_composites(registry,
                 {{"div", "divide"},
                  {".Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode)",
                   ".Scalar_mode(Tensor self, Scalar other, *, str? rounding_mode)"}},
                 R"(
    if rounding_mode is None:
        return torch.div(self, other)
    elif rounding_mode == "floor":
        return torch.floor_divide(self, other)
    elif rounding_mode == "trunc":
        return ops.relight.truncating_divide(self, other)
    else:
        raise RuntimeError("div expected rounding_mode to be one of None, 'trunc', or 'floor'")
  )");

  const PointwiseOptions remainder = {.domain = Domain::numeric, .refusal = zero_divisor};
  add_pointwise(registry, Schemas::tensor_or_scalar({"remainder"}), remainder, floored_remainder);
  registry.add(pointwise("aten::remainder.Scalar_Tensor(Scalar self, Tensor other) -> Tensor",
                         remainder, floored_remainder));
  add_pointwise(registry, Schemas::tensor_or_scalar({"fmod"}), remainder,
                [](Expr a, Expr b) { return a % b; });
}

}  // namespace relight
