#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;

void check_alpha(std::span<const OperandType> operands, DType promoted) {
  const DType alpha = operands[2].dtype;
  check(alpha != DType::boolean || promoted == DType::boolean,
        "Boolean alpha only supported for Boolean results.");
  check(!is_floating(alpha) || is_floating(promoted),
        "For integral input tensors, argument alpha must not be a floating point number.");
}

void check_subtraction(std::span<const OperandType> operands, DType promoted) {
  check(operands[0].dtype != DType::boolean && operands[1].dtype != DType::boolean,
        "Subtraction, the `-` operator, with a bool tensor is not supported. To invert a mask, use "
        "`~` or `logical_not()`.");
  check_alpha(operands, promoted);
}

void define_sums(Registry& registry) {
  const Schemas::Texts scaled = {".Tensor(Tensor self, Tensor other, *, Scalar alpha=1)",
                                 ".Scalar(Tensor self, Scalar other, Scalar alpha=1)"};
  const PointwiseOptions subtraction = {.parameters = {"alpha"}, .check = check_subtraction};
  add_pointwise(registry, {{"add"}, scaled}, {.parameters = {"alpha"}, .check = check_alpha},
                [](Expr a, Expr b, Expr alpha) { return a + alpha * b; });
  add_pointwise(registry, {{"sub", "subtract"}, scaled}, subtraction,
                [](Expr a, Expr b, Expr alpha) { return a - alpha * b; });
  // The result's stride order is that of `other`.
  add_composites(registry, {{"rsub"}, {scaled[0]}}, "return torch.sub(other, self, alpha=alpha)");
  add_pointwise(registry, {{"rsub"}, {scaled[1]}}, subtraction,
                [](Expr a, Expr b, Expr alpha) { return b - alpha * a; });
}

Expr interpolate(Expr start, Expr end, Expr weight) {
  // Starting from the nearer end makes both ends exact.
  const Expr is_near_start = abs(weight) < 0.5;
  return where(is_near_start, start, end) +
         where(is_near_start, weight, weight - 1) * (end - start);
}

void define_products(Registry& registry) {
  add_pointwise(registry, Schemas::tensor_or_scalar({"mul", "multiply"}), {.unrounded = "other"},
                [](Expr a, Expr b) { return a * b; });

  const std::string_view ternary =
      "(Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1)";
  add_pointwise(registry, {{"addcmul"}, {ternary}},
                {.domain = Domain::numeric, .parameters = {"value"}},
                [](Expr x, Expr a, Expr b, Expr value) { return x + value * a * b; });
  const auto check_division = [](std::span<const OperandType> operands, DType) {
    check(is_floating(operands[1].dtype) || is_floating(operands[2].dtype),
          "Integer division with addcdiv is not supported");
  };
  add_pointwise(registry, {{"addcdiv"}, {ternary}},
                {.parameters = {"value"}, .check = check_division},
                [](Expr x, Expr a, Expr b, Expr value) { return x + value * a / b; });

  const auto check_ends = [](std::span<const OperandType> operands, DType) {
    check(operands[0].dtype == operands[1].dtype, "expected dtype {} for `end` but got dtype {}",
          dtype_name(operands[0].dtype), dtype_name(operands[1].dtype));
  };
  add_pointwise(registry,
                {{"lerp"},
                 {".Tensor(Tensor self, Tensor end, Tensor weight)",
                  ".Scalar(Tensor self, Tensor end, Scalar weight)"}},
                {.domain = Domain::floating, .parameters = {"weight"}, .check = check_ends},
                interpolate);
}

void define_signs(Registry& registry) {
  const PointwiseOptions numeric = {.domain = Domain::numeric};
  add_pointwise(registry, Schemas::unary({"neg", "negative"}), numeric, [](Expr x) { return -x; });
  add_pointwise(registry, Schemas::unary({"abs", "absolute"}), numeric, abs);
  registry.add(composite("aten::positive(Tensor(a) self) -> Tensor(a)", "return self"));
  add_pointwise(registry, Schemas::unary({"sign", "sgn"}), {},
                [](Expr x) { return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype()); });
  add_pointwise(registry, Schemas::unary({"signbit"}), {.is_predicate = true},
                [](Expr x) { return (is_floating(x.dtype()) ? copy_sign(1, x) : x) < 0; });
  add_pointwise(registry, Schemas::tensor_or_scalar({"copysign"}), {.domain = Domain::to_floating},
                [](Expr a, Expr b) { return copy_sign(a, b); });
  const auto check_width = [](std::span<const OperandType>, DType promoted) {
    check(widened(promoted) == promoted, "relight has no nextafter for 16-bit floats");
  };
  add_pointwise(registry, Schemas::binary({"nextafter"}),
                {.domain = Domain::floating, .check = check_width},
                [](Expr a, Expr b) { return apply(Primitive::nextafter, a, b); });
}

void define_rounding(Registry& registry) {
  const PointwiseOptions numeric = {.domain = Domain::numeric};
  add_pointwise(registry, Schemas::unary({"floor"}), numeric, floor);
  add_pointwise(registry, Schemas::unary({"ceil"}), numeric, ceil);
  add_pointwise(registry, Schemas::unary({"trunc", "fix"}), numeric, trunc);
  add_pointwise(registry, Schemas::unary({"round"}), numeric, round);
  add_pointwise(registry, Schemas::unary({"frac"}), {.domain = Domain::floating},
                [](Expr x) { return x - trunc(x); });

  registry.add(composite("aten::round.decimals(Tensor self, *, int decimals) -> Tensor", R"(
    if decimals == 0:
        return torch.round(self)
    return ops.relight.round_decimals(self, decimals)
  )"));
  registry.add(composite("aten::special_round(Tensor self, *, int decimals=0) -> Tensor",
                         "return torch.round(self, decimals=decimals)"));
  registry.add(pointwise(
      "relight::round_decimals(Tensor self, Scalar decimals) -> Tensor",
      {.domain = Domain::floating, .parameters = {"decimals"}}, [](Expr x, Expr decimals) {
        const Expr scale = pow(10, abs(decimals));
        return where(decimals < 0, round(x / scale) * scale, round(x * scale) / scale);
      }));
}

}  // namespace

void define_pointwise_arithmetic(Registry& registry) {
  define_sums(registry);
  define_products(registry);
  define_signs(registry);
  define_rounding(registry);
}

}  // namespace relight
