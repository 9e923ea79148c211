#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;

Expr is_finite(Expr x) { return ~(is_nan(x) | is_infinite(x)); }

Expr is_close(Expr a, Expr b, Expr relative, Expr absolute, Expr equal_nan) {
  const Expr distance = abs(a - b);
  const Expr is_near = is_finite(distance) & (distance <= absolute + abs(relative * b));
  return (a == b) | is_near | ((equal_nan != 0) & is_nan(a) & is_nan(b));
}

void define_closeness(Registry& registry) {
  registry.add(
      composite("aten::isclose(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, "
                "bool equal_nan=False) -> Tensor",
                "return ops.relight.isclose(self, other, rtol, atol, int(equal_nan))"));
  const auto check_dtypes = [](std::span<const OperandType> operands, DType) {
    check(operands[0].dtype == operands[1].dtype, "{} did not match {}",
          scalar_type_name(operands[0].dtype), scalar_type_name(operands[1].dtype));
  };
  registry.add(pointwise(
      "relight::isclose(Tensor self, Tensor other, float rtol, float atol, Scalar equal_nan) "
      "-> Tensor",
      {.domain = Domain::to_floating,
       .is_predicate = true,
       .parameters = {"rtol", "atol", "equal_nan"},
       .check = check_dtypes},
      is_close));
}

}  // namespace

void define_tensor_comparisons(Registry& registry) {
  const auto add_comparison = [&](Schemas::Texts names, PointwiseBody body) {
    add_pointwise(registry, Schemas::tensor_or_scalar(std::move(names)), {.is_predicate = true},
                  body);
  };
  add_comparison({"eq"}, [](Expr a, Expr b) { return a == b; });
  add_comparison({"ne", "not_equal"}, [](Expr a, Expr b) { return a != b; });
  add_comparison({"lt", "less"}, [](Expr a, Expr b) { return a < b; });
  add_comparison({"le", "less_equal"}, [](Expr a, Expr b) { return a <= b; });
  add_comparison({"gt", "greater"}, [](Expr a, Expr b) { return a > b; });
  add_comparison({"ge", "greater_equal"}, [](Expr a, Expr b) { return a >= b; });

  const auto add_test = [&](std::string_view name, PointwiseBody body) {
    add_pointwise(registry, Schemas::unary({name}), {.is_predicate = true}, body);
  };
  add_test("isnan", is_nan);
  add_test("isinf", is_infinite);
  add_test("isfinite", is_finite);
  add_test("isposinf", [](Expr x) { return is_infinite(x) & (x > 0); });
  add_test("isneginf", [](Expr x) { return is_infinite(x) & (x < 0); });
  add_test("isreal", [](Expr x) { return literal(x, 1); });
  define_closeness(registry);
}

}  // namespace relight
