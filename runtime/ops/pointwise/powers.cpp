#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;

/// Squares and multiplies, once for each bit that the exponent could have.
Expr integer_power(Expr base, Expr exponent) {
  Expr product = literal(base, 1);
  Expr factor = base;
  Expr bits = exponent;
  for (int64_t bit = 0; bit < 8 * item_size(base.dtype()); ++bit) {
    product = where(cast(bits & 1, DType::boolean), product * factor, product);
    factor = square(factor);
    bits = bits >> 1;
  }
  // The bits of a negative exponent give the right powers of 1 and -1. All others truncate to 0.
  return where((exponent < 0) & (abs(base) != 1), 0, product);
}

Expr power(Expr base, Expr exponent) {
  return is_floating(base.dtype()) ? pow(base, exponent) : integer_power(base, exponent);
}

void define_scalar_exponents(Registry& registry) {
  registry.add(composite("aten::pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor", R"(
    power = float(exponent)
    if power == 2.0:
        return ops.relight.pow_square(self, exponent)
    elif power == 3.0:
        return ops.relight.pow_cube(self, exponent)
    elif power == 0.5:
        return torch.sqrt(self)
    elif power == -0.5:
        return torch.rsqrt(self)
    elif power == -1.0:
        return ops.relight.pow_reciprocal(self, exponent)
    elif power == -2.0:
        return ops.relight.pow_reciprocal_square(self, exponent)
    else:
        return ops.relight.pow_general(self, exponent)
  )"));

  // The cheap forms still take the exponent, since its type counts in promotion.
  const PointwiseOptions options = {
      .domain = Domain::numeric,
      .refusal = IntegerRefusal{"exponent", [](Expr exponent) { return exponent < 0; },
                                "Integers to negative integer powers are not allowed."}};
  const auto add_form = [&](std::string_view name, PointwiseBody body) {
    registry.add(
        pointwise(fmt::format("relight::pow_{}(Tensor self, Scalar exponent) -> Tensor", name),
                  options, body));
  };
  add_form("square", [](Expr x, Expr) { return square(x); });
  add_form("cube", [](Expr x, Expr) { return square(x) * x; });
  add_form("reciprocal", [](Expr x, Expr) { return 1 / x; });
  add_form("reciprocal_square", [](Expr x, Expr) { return 1 / square(x); });
  add_form("general", power);
}

}  // namespace

void define_powers(Registry& registry) {
  const std::string_view tensors = ".Tensor_Tensor(Tensor self, Tensor exponent)";
  const std::string_view scalar_base = ".Scalar(Scalar self, Tensor exponent)";
  add_pointwise(registry, {{"pow"}, {tensors}}, {.domain = Domain::numeric}, power);
  define_scalar_exponents(registry);
  add_pointwise(registry, {{"pow"}, {scalar_base}},
                {.domain = Domain::numeric, .order = PointwiseOptions::Order::contiguous}, power);
  add_composites(registry, Schemas::unary({"square"}), "return ops.relight.pow_square(self, 2)");

  registry.add(
      composite("relight::to_double(Tensor(a) self) -> Tensor(a)",
                "return self.to(torch.complex128 if self.is_complex() else torch.float64)"));
  add_composites(registry, {{"float_power"}, {tensors}},
                 "return torch.pow(ops.relight.to_double(self), ops.relight.to_double(exponent))");
  add_composites(registry, {{"float_power"}, {".Tensor_Scalar(Tensor self, Scalar exponent)"}},
                 "return torch.pow(ops.relight.to_double(self), exponent)");
  add_composites(registry, {{"float_power"}, {scalar_base}},
                 "return torch.pow(self, ops.relight.to_double(exponent))");

  const PointwiseOptions to_floating = {.domain = Domain::to_floating};
  add_pointwise(registry, Schemas::unary({"sqrt"}), to_floating, sqrt);
  add_pointwise(registry, Schemas::unary({"rsqrt"}), to_floating,
                [](Expr x) { return 1 / sqrt(x); });
  add_pointwise(registry, Schemas::binary({"hypot"}), {.domain = Domain::floating},
                [](Expr a, Expr b) { return apply(Primitive::hypot, a, b); });
  add_pointwise(registry, {{"ldexp"}, {".Tensor(Tensor self, Tensor other)"}}, to_floating,
                [](Expr a, Expr b) { return a * apply(Primitive::exp2, b); });
}

}  // namespace relight
