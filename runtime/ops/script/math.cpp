// Python's `math` module, `round` and `**`. Outside its domain a function gives NaN, as in
// TorchScript.

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "runtime/operator/define.h"
#include "runtime/ops/pointwise/special_math.h"
#include "runtime/ops/script/families.h"
#include "runtime/ops/script/numbers.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

using std::abs;
using std::ceil;
using std::floor;
using std::sqrt;
using std::trunc;

using Unary = double (*)(double);
using Binary = double (*)(double, double);

void define_functions_of_one(Registry& registry) {
  constexpr Unary degrees = [](double a) { return a * (180 / std::numbers::pi); };
  constexpr Unary radians = [](double a) { return a * (std::numbers::pi / 180); };
  const std::pair<std::string_view, Unary> functions[] = {
      {"exp", std::exp},     {"expm1", std::expm1},  {"log", std::log},
      {"log1p", std::log1p}, {"log10", std::log10},  {"sin", std::sin},
      {"cos", std::cos},     {"tan", std::tan},      {"asin", std::asin},
      {"acos", std::acos},   {"atan", std::atan},    {"sinh", std::sinh},
      {"cosh", std::cosh},   {"tanh", std::tanh},    {"asinh", std::asinh},
      {"acosh", std::acosh}, {"atanh", std::atanh},  {"erf", std::erf},
      {"erfc", std::erfc},   {"gamma", std::tgamma}, {"round", std::nearbyint},
      {"degrees", degrees},  {"radians", radians},   {"lgamma", special::log_gamma},
      {"log2", std::log2}};
  for (const std::string_view overload :
       {"int(int a) -> float", "float(float a) -> float", "Scalar(Scalar a) -> Scalar"}) {
    const auto schema = [&](std::string_view name) {
      return fmt::format("aten::{}.{}", name, overload);
    };
    for (const auto& [name, function] : functions) {
      Operator op = opaque(schema(name), [function](double a) { return function(a); }, never_fails);
      op.arithmetic.unary_function = function;
      registry.add(std::move(op));
    }
    registry.add(on_numbers<double>(schema("sqrt"), [](auto a) { return sqrt(a); }));
    registry.add(on_numbers<double>(schema("fabs"), [](auto a) { return abs(a); }));
  }
}

void define_functions_of_two(Registry& registry) {
  constexpr Binary logarithm = [](double a, double base) { return std::log(a) / std::log(base); };
  const std::pair<std::string_view, Binary> functions[] = {
      {"pow", std::pow},           {"atan2", std::atan2},
      {"fmod", std::fmod},         {"mathremainder", std::remainder},
      {"copysign", std::copysign}, {"log", logarithm}};
  for (const auto& [name, function] : functions) {
    for (const std::string_view overload :
         {"int_int(int a, int b)", "float_float(float a, float b)", "int_float(int a, float b)",
          "float_int(float a, int b)", "Scalar_Scalar(Scalar a, Scalar b)"}) {
      Operator op = opaque(
          fmt::format("aten::{}.{} -> float", name, overload),
          [function](double a, double b) { return function(a, b); }, never_fails);
      op.arithmetic.binary_function = function;
      registry.add(std::move(op));
    }
  }
}

template <class Round>
void define_rounding(Registry& registry, std::string_view name, Round /*round*/) {
  constexpr auto on_float = [](auto a) { return truncate_to_int(Round()(a)); };
  registry.add(composite(fmt::format("aten::{}.int(int a) -> int", name), "return a"));
  registry.add(
      on_numbers<double>(fmt::format("aten::{}.float(float a) -> int", name), on_float, {}));
  registry.add(
      opaque(fmt::format("aten::{}.Scalar(Scalar a) -> Scalar", name), [=](const Value& a) {
        return a.is(Value::Tag::floating) ? on_float(a.as_float()) : to_int(a);
      }));
}

void define_float_parts(Registry& registry) {
  static constexpr double infinity = std::numeric_limits<double>::infinity();
  registry.add(
      on_numbers<double>("aten::isnan.float(float a) -> bool", [](auto a) { return a != a; }));
  registry.add(on_numbers<double>("aten::isinf.float(float a) -> bool",
                                  [](auto a) { return abs(a) == infinity; }));
  registry.add(on_numbers<double>("aten::isfinite.float(float a) -> bool",
                                  [](auto a) { return abs(a) < infinity; }));
  registry.add(opaque(
      "aten::modf(float a) -> (float, float)",
      [](double a) {
        double whole = 0;
        const double fraction = std::modf(a, &whole);
        return std::tuple(fraction, whole);
      },
      never_fails));
  registry.add(opaque(
      "aten::frexp(float a) -> (float, int)",
      [](double a) {
        int exponent = 0;
        const double fraction = std::frexp(a, &exponent);
        return std::tuple(fraction, int64_t{exponent});
      },
      never_fails));
  registry.add(opaque(
      "aten::ldexp(float x, int i) -> float",
      [](double x, int64_t exponent) { return std::scalbln(x, exponent); }, never_fails));
}

uint64_t magnitude(int64_t a) { return a < 0 ? wrapping_sub(0, a) : a; }

void define_integer_functions(Registry& registry) {
  registry.add(opaque(
      "aten::gcd.int(int a, int b) -> int",
      [](int64_t a, int64_t b) { return greatest_common_divisor(a, b); }, never_fails));
  registry.add(opaque("aten::factorial.int(int a) -> int", [](int64_t a) {
    check(a >= 0, "factorial() not defined for negative values");
    int64_t product = 1;
    // It wraps to 0 after a few dozen factors, and stays there.
    for (int64_t factor = 2; factor <= a && product != 0; ++factor)
      product = wrapping_mul(product, factor);
    return product;
  }));
}

}  // namespace

int64_t greatest_common_divisor(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::gcd(magnitude(a), magnitude(b)));
}

void define_math(Registry& registry) {
  define_functions_of_one(registry);
  define_functions_of_two(registry);
  define_rounding(registry, "floor", [](auto a) { return floor(a); });
  define_rounding(registry, "ceil", [](auto a) { return ceil(a); });
  define_rounding(registry, "trunc", [](auto a) { return trunc(a); });
  define_float_parts(registry);
  define_integer_functions(registry);
}

}  // namespace relight
