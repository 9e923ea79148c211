#include <limits>
#include <numbers>

#include "runtime/operator/define.h"
#include "runtime/operator/shared_schemas.h"
#include "runtime/ops/pointwise/families.h"

namespace relight {
namespace {

using Schemas = SharedSchemas;
using std::numbers::pi;

template <Primitive primitive>
Expr just(Expr x) {
  return apply(primitive, x);
}

void add_function(Registry& registry, Schemas::Texts names, PointwiseBody body) {
  add_pointwise(registry, Schemas::unary(std::move(names)), {.domain = Domain::to_floating}, body);
}

/// `x * logarithm`, except that 0 times anything but the logarithm of NaN is 0.
Expr times_logarithm(Expr x, Expr y, Expr logarithm) {
  return where((x == 0) & ~is_nan(y), 0, x * logarithm);
}

/// `correction` is the logarithm of one plus the smaller power's share of the larger.
Expr add_in_logarithms(Expr a, Expr b, Expr correction) {
  return where(is_infinite(a) & (a == b), a, maximum(a, b) + correction);
}

void define_exponentials(Registry& registry) {
  add_function(registry, {"exp"}, exp);
  add_function(registry, {"exp2", "special_exp2"}, just<Primitive::exp2>);
  add_function(registry, {"expm1", "special_expm1"}, expm1);
  add_function(registry, {"log"}, log);
  add_function(registry, {"log2"}, just<Primitive::log2>);
  add_function(registry, {"log10"}, just<Primitive::log10>);
  add_function(registry, {"log1p", "special_log1p"}, log1p);
  add_function(registry, {"special_entr"}, [](Expr x) {
    return where(x < 0, -std::numeric_limits<double>::infinity(), where(x == 0, 0, -x * log(x)));
  });

  const PointwiseOptions floating = {.domain = Domain::floating};
  add_pointwise(registry, Schemas::binary({"logaddexp"}), floating,
                [](Expr a, Expr b) { return add_in_logarithms(a, b, log1p(exp(-abs(a - b)))); });
  add_pointwise(registry, Schemas::binary({"logaddexp2"}), floating, [](Expr a, Expr b) {
    const Expr share = apply(Primitive::exp2, -abs(a - b));
    return add_in_logarithms(a, b, log1p(share) * std::numbers::log2e);
  });

  const PointwiseOptions to_floating = {.domain = Domain::to_floating};
  const auto x_log_y = [](Expr x, Expr y) { return times_logarithm(x, y, log(y)); };
  add_pointwise(registry,
                {{"xlogy"},
                 {".Tensor(Tensor self, Tensor other)", ".Scalar_Other(Tensor self, Scalar other)",
                  ".Scalar_Self(Scalar self, Tensor other)"}},
                to_floating, x_log_y);
  const Schemas::Texts special = {"(Tensor self, Tensor other)",
                                  ".other_scalar(Tensor self, Scalar other)",
                                  ".self_scalar(Scalar self, Tensor other)"};
  add_pointwise(registry, {{"special_xlogy"}, special}, to_floating, x_log_y);
  add_pointwise(registry, {{"special_xlog1py"}, special}, to_floating,
                [](Expr x, Expr y) { return times_logarithm(x, y, log1p(y)); });
}

void define_logit(Registry& registry) {
  add_composites(registry, {{"logit", "special_logit"}, {"(Tensor self, float? eps=None)"}},
                 "return ops.relight.logit(self, -1.0 if eps is None else eps)");
  // A negative margin stands for none.
  registry.add(pointwise("relight::logit(Tensor self, float eps) -> Tensor",
                         {.domain = Domain::to_floating, .parameters = {"eps"}},
                         [](Expr x, Expr margin) {
                           const Expr clamped = where(x < margin, margin, minimum(1 - margin, x));
                           const Expr probability = where(margin < 0, x, clamped);
                           return log(probability / (1 - probability));
                         }));
}

void define_trigonometry(Registry& registry) {
  add_function(registry, {"sin"}, sin);
  add_function(registry, {"cos"}, cos);
  add_function(registry, {"tan"}, just<Primitive::tan>);
  add_function(registry, {"asin", "arcsin"}, just<Primitive::asin>);
  add_function(registry, {"acos", "arccos"}, just<Primitive::acos>);
  add_function(registry, {"atan", "arctan"}, just<Primitive::atan>);
  add_function(registry, {"sinh"}, just<Primitive::sinh>);
  add_function(registry, {"cosh"}, just<Primitive::cosh>);
  add_function(registry, {"tanh"}, tanh);
  add_function(registry, {"asinh", "arcsinh"}, just<Primitive::asinh>);
  add_function(registry, {"acosh", "arccosh"}, just<Primitive::acosh>);
  add_function(registry, {"atanh", "arctanh"}, just<Primitive::atanh>);
  add_function(registry, {"sinc", "special_sinc"},
               [](Expr x) { return where(x == 0, 1, sin(pi * x) / (pi * x)); });
  add_function(registry, {"deg2rad"}, [](Expr x) { return x * (pi / 180); });
  add_function(registry, {"rad2deg"}, [](Expr x) { return x * (180 / pi); });
  add_pointwise(registry, Schemas::binary({"atan2", "arctan2"}), {.domain = Domain::to_floating},
                [](Expr y, Expr x) { return apply(Primitive::atan2, y, x); });
}

}  // namespace

void define_transcendentals(Registry& registry) {
  define_exponentials(registry);
  define_logit(registry);
  define_trigonometry(registry);
  add_function(registry, {"erf", "special_erf"}, erf);
  add_function(registry, {"erfc", "special_erfc"}, just<Primitive::erfc>);
  add_function(registry, {"special_ndtr"},
               [](Expr x) { return (1 + erf(x * (1 / std::numbers::sqrt2))) * 0.5; });
}

}  // namespace relight
