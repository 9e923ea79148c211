// Operators whose every element is one of their operands'.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;

void check_condition(std::span<const OperandType> operands, DType) {
  const DType condition = operands[0].dtype;
  check(condition == DType::boolean || condition == DType::uint8,
        "where expected condition to be a boolean tensor, but got a tensor with dtype {}",
        scalar_type_name(condition));
}

void check_mask(std::span<const OperandType> operands, DType) {
  check(operands[1].dtype == DType::boolean,
        "masked_fill only supports boolean masks, but got mask with dtype {}",
        dtype_name(operands[1].dtype));
  check(operands[2].strength != Strength::dimensioned,
        "masked_fill only supports a 0-dimensional value tensor");
}

void define_conditionals(Registry& registry) {
  const PointwiseOptions by_condition = {.condition = "condition", .check = check_condition};
  constexpr auto choose = [](Expr condition, Expr a, Expr b) { return where(condition, a, b); };
  add_pointwise(registry, {{"where"}, {".self(Tensor condition, Tensor self, Tensor other)"}},
                by_condition, choose);
  add_pointwise_of_fitting_numbers(registry,
                                   {{"where"},
                                    {".ScalarOther(Tensor condition, Tensor self, Scalar other)",
                                     ".ScalarSelf(Tensor condition, Scalar self, Tensor other)"}},
                                   by_condition, choose);
  add_pointwise(registry, {{"where"}, {".Scalar(Tensor condition, Scalar self, Scalar other)"}},
                by_condition, choose);
  registry.add(pointwise("relight::masked_fill(Tensor self, Tensor mask, Tensor value) -> Tensor",
                         {.order = PointwiseOptions::Order::contiguous,
                          .parameters = {"value"},
                          .condition = "mask",
                          .check = check_mask},
                         [](Expr x, Expr mask, Expr value) { return where(mask, value, x); }));
  registry.add(
      composite("aten::masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor", R"(
    ops.relight.check_element_fit(value, self.dtype)
    return ops.relight.masked_fill(self, mask, value)
  )"));
  registry.add(composite(
      "aten::masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor",
      "return ops.relight.masked_fill(self, mask, ops.relight.element(value, self.dtype))"));
  add_pointwise(
      registry, {{"heaviside"}, {"(Tensor self, Tensor values)"}}, {},
      [](Expr x, Expr at_zero) { return where(x == 0, at_zero, cast(x > 0, x.dtype())); });
}

void define_extrema(Registry& registry) {
  const auto add_extremum = [&](std::string_view name, std::string_view short_name,
                                PointwiseBody body) {
    add_pointwise(registry, Schemas::binary({name}), {}, body);
    add_pointwise(registry, {{short_name}, {".other(Tensor self, Tensor other)"}}, {}, body);
  };
  add_extremum("minimum", "min", [](Expr a, Expr b) { return minimum(a, b); });
  add_extremum("maximum", "max", [](Expr a, Expr b) { return maximum(a, b); });
  add_pointwise(registry, Schemas::binary({"fmin"}), {},
                [](Expr a, Expr b) { return where(is_nan(b) | (a < b), a, b); });
  add_pointwise(registry, Schemas::binary({"fmax"}), {},
                [](Expr a, Expr b) { return where(is_nan(b) | (a > b), a, b); });
}

void define_clamps(Registry& registry) {
  const auto add_bound = [&](std::string_view name, std::string_view bound, PointwiseBody body) {
    const std::string of_tensor = fmt::format(".Tensor(Tensor self, Tensor {})", bound);
    const std::string of_number = fmt::format("(Tensor self, Scalar {})", bound);
    add_pointwise(registry, {{name}, {of_tensor}}, {}, body);
    add_pointwise_of_fitting_numbers(registry, {{name}, {of_number}}, {}, body);
  };
  add_bound("clamp_min", "min", [](Expr x, Expr low) { return maximum(low, x); });
  add_bound("clamp_max", "max", [](Expr x, Expr high) { return minimum(high, x); });
  for (const std::string_view schema :
       {"relight::clamp_between.Tensor(Tensor self, Tensor min, Tensor max) -> Tensor",
        "relight::clamp_between.Scalar(Tensor self, Scalar min, Scalar max) -> Tensor"}) {
    registry.add(
        pointwise(schema, {}, [](Expr x, Expr low, Expr high) { return clamp(x, low, high); }));
  }
  constexpr std::string_view body = R"(
    if min is None:
        if max is None:
            raise RuntimeError("torch.clamp: At least one of 'min' or 'max' must not be None")
        else:
            return torch.clamp_max(self, max)
    elif max is None:
        return torch.clamp_min(self, min)
    else:
        result = ops.relight.clamp_between(self, min, max){}
        return result
  )";
  constexpr std::string_view checks = R"(
        ops.relight.check_fit(min, result.dtype)
        ops.relight.check_fit(max, result.dtype))";
  add_composites(registry,
                 {{"clamp", "clip"}, {".Tensor(Tensor self, Tensor? min=None, Tensor? max=None)"}},
                 fmt::format(body, ""));
  add_composites(registry,
                 {{"clamp", "clip"}, {"(Tensor self, Scalar? min=None, Scalar? max=None)"}},
                 fmt::format(body, checks));
}

void define_nan_to_num(Registry& registry) {
  registry.add(composite(
      "aten::nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) "
      "-> Tensor",
      R"(
    if self.dtype == torch.float64:
        largest = 1.7976931348623157e308
    elif self.dtype == torch.float16:
        largest = 65504.0
    elif self.dtype == torch.bfloat16:
        largest = 3.3895313892515355e38
    else:
        largest = 3.4028234663852886e38
    return ops.relight.nan_to_num(self, 0.0 if nan is None else nan,
                                  largest if posinf is None else posinf,
                                  -largest if neginf is None else neginf)
  )"));
  registry.add(pointwise(
      "relight::nan_to_num(Tensor self, float nan, float posinf, float neginf) -> Tensor",
      {.parameters = {"nan", "posinf", "neginf"}}, [](Expr x, Expr nan, Expr high, Expr low) {
        return where(is_nan(x), nan, where(is_infinite(x), where(x > 0, high, low), x));
      }));
}

}  // namespace

void define_selections(Registry& registry) {
  define_conditionals(registry);
  define_extrema(registry);
  define_clamps(registry);
  define_nan_to_num(registry);
}

}  // namespace relight
