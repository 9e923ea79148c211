#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <limits>
#include <numbers>
#include <random>
#include <string>
#include <type_traits>

#include <gtest/gtest.h>

#include "runtime/formula/formula.h"

namespace relight {
namespace {

#include "runtime/formula/elementary.h"

/// One lane, so that the forms with and without fusion are tested on any processor.
template <class Number>
struct ScalarOps {
  using Real = Number;
  using Float = Number;
  using Int = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  using Signed = std::make_signed_t<Int>;
  using Mask = bool;

  static Real constant(Real x) { return x; }
  static Int integer(int64_t x) { return static_cast<Int>(x); }
  static Int bits(Real x) { return std::bit_cast<Int>(x); }
  static Real from_bits(Int x) { return std::bit_cast<Real>(x); }
  static Real to_float(Int x) { return static_cast<Real>(static_cast<Signed>(x)); }
  static Real select(bool mask, Real a, Real b) { return mask ? a : b; }
  static Int shift_left(Int x, int by) { return x << by; }
  static Int shift_right(Int x, int by) { return static_cast<Signed>(x) >> by; }
  static Real patch(Real result, bool lane, Primitive primitive, double x) {
    if (!lane) return result;
    return static_cast<Real>(primitive == Primitive::sin ? std::sin(x) : std::cos(x));
  }
  bool fuses() const { return is_fused; }
  Real multiply_add(Real a, Real b, Real c) const {
    return is_fused ? std::fma(a, b, c) : a * b + c;
  }

  bool is_fused;
};

using Functions = Elementary<ScalarOps<float>>;
const Functions fused({true});
const Functions unfused({false});

constexpr float infinity = std::numeric_limits<float>::infinity();

struct Function {
  const char* name;
  float (Functions::*compute)(float) const;
  double (*exact)(double);
  double ulp_bound;
};

void PrintTo(const Function& function, std::ostream* stream) { *stream << function.name; }

/// Infinite for a wrong sign, NaN or overflow.
template <class Real>
double error_in_ulp(Real result, std::conditional_t<sizeof(Real) == 4, double, long double> exact) {
  using Limits = std::numeric_limits<Real>;
  if (std::isnan(result) || std::isnan(exact)) {
    return std::isnan(result) && std::isnan(exact) ? 0 : infinity;
  }
  if (std::signbit(result) != std::signbit(exact)) return infinity;
  const auto rounded = static_cast<Real>(exact);
  if (std::isinf(result) || std::isinf(rounded)) return result == rounded ? 0 : infinity;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(result - exact), Limits::digits - 1 - exponent));
}

class ElementaryFunction : public testing::TestWithParam<Function> {
 protected:
  /// At `x` and `-x`.
  void measure(float x) {
    for (const float argument : {x, -x}) {
      const double exact = GetParam().exact(argument);
      for (const Functions* functions : {&fused, &unfused}) {
        const double error = error_in_ulp((functions->*compute_)(argument), exact);
        if (error <= worst_error_) continue;
        worst_error_ = error;
        worst_argument_ = argument;
      }
    }
  }

  void measure_between(float low, float high, uint32_t step) {
    for (uint32_t bits = std::bit_cast<uint32_t>(low); bits <= std::bit_cast<uint32_t>(high);
         bits += step) {
      measure(std::bit_cast<float>(bits));
    }
  }

  void measure_around(float x) { measure_between(x * (1 - 1e-6F), x * (1 + 1e-6F), 1); }

  void expect_within_bound() const {
    std::cout << worst_error_ << " ULP at " << worst_argument_ << "\n";
    EXPECT_LE(worst_error_, GetParam().ulp_bound);
  }

 private:
  float (Functions::*compute_)(float) const = GetParam().compute;
  double worst_error_ = 0;
  float worst_argument_ = 0;
};

TEST_P(ElementaryFunction, IsWithinItsBoundOnASampleOfAllFloats) {
  measure_between(0, infinity, 20'011);
  expect_within_bound();
}

TEST_P(ElementaryFunction, IsWithinItsBoundAtSpecialValuesAndSeams) {
  using Limits = std::numeric_limits<float>;
  for (const float x : {0.0F, Limits::denorm_min(), Limits::max(), infinity, Limits::quiet_NaN()}) {
    measure(x);
  }
  for (const float seam : {Limits::min(), 0x1p-24F, 0.34657359F, 0.70710677F, 1.0F, 3.5F, 4.0F,
                           10.0F, 18.0F, 87.336544F, 88.72284F, 103.97208F, 0x1p18F}) {
    measure_around(seam);
  }
  expect_within_bound();
}

TEST_P(ElementaryFunction, IsWithinItsBoundNearMultiplesOfHalfPi) {
  for (int n = 1; n < 170'000; n += 1 + n / 10'000) {
    measure(static_cast<float>(n * std::numbers::pi / 2));
  }
  expect_within_bound();
}

// Takes minutes.
TEST_P(ElementaryFunction, DISABLED_IsWithinItsBoundOnEveryFloatOfModerateSize) {
  measure_between(0x1p-12F, 0x1p18F, 1);
  measure_between(0, infinity, 101);
  expect_within_bound();
}

INSTANTIATE_TEST_SUITE_P(All, ElementaryFunction,
                         testing::Values(Function{"exp", &Functions::exp, std::exp, 1.5},
                                         Function{"expm1", &Functions::expm1, std::expm1, 2},
                                         Function{"log", &Functions::log, std::log, 1.5},
                                         Function{"tanh", &Functions::tanh, std::tanh, 3},
                                         Function{"erf", &Functions::erf, std::erf, 2.5},
                                         Function{"sin", &Functions::sin, std::sin, 2},
                                         Function{"cos", &Functions::cos, std::cos, 2}),
                         testing::PrintToStringParamName());

TEST(Elementary, IsWithinItsBoundsInFloat64) {
  using Wide = Elementary<ScalarOps<double>>;
  using Limits = std::numeric_limits<double>;
  std::vector<double> arguments = {
      0,     Limits::denorm_min(), Limits::min(),       709.78,  709.79,
      745.1, Limits::max(),        Limits::quiet_NaN(), infinity};
  std::mt19937_64 dice(1);
  for (int count = 0; count < 50'000; ++count) {
    arguments.push_back(std::exp2(std::uniform_real_distribution(-8.0, 10.0)(dice)));
    arguments.push_back(std::bit_cast<double>(dice()));
  }
  const auto worst_error = [&](double (Wide::*compute)(double) const,
                               long double (*exact)(long double)) {
    double worst = 0;
    for (const Wide functions : {Wide({true}), Wide({false})}) {
      for (const double x : arguments) {
        worst = std::max({worst, error_in_ulp((functions.*compute)(x), exact(x)),
                          error_in_ulp((functions.*compute)(-x), exact(-x))});
      }
    }
    std::cout << worst << " ULP\n";
    return worst;
  };
  EXPECT_LE(worst_error(&Wide::exp, std::exp), 1.5);
  EXPECT_LE(worst_error(&Wide::expm1, std::expm1), 2.5);
  EXPECT_LE(worst_error(&Wide::log, std::log), 1.5);
  EXPECT_LE(worst_error(&Wide::tanh, std::tanh), 3);
}

TEST(Elementary, IsExactWhereProgramsCountOnIt) {
  for (const Functions& functions : {fused, unfused}) {
    EXPECT_EQ(functions.exp(0), 1);
    EXPECT_EQ(functions.exp(-infinity), 0);
    EXPECT_EQ(functions.expm1(0), 0);
    EXPECT_EQ(functions.log(1), 0);
    EXPECT_EQ(functions.tanh(0), 0);
    EXPECT_EQ(functions.erf(0), 0);
    EXPECT_EQ(functions.sin(0), 0);
    EXPECT_EQ(functions.cos(0), 1);
    for (const float large : {20.0F, 1e30F, infinity}) {
      EXPECT_EQ(functions.expm1(-large), -1);
      EXPECT_EQ(functions.tanh(-large), -1);
      EXPECT_EQ(functions.erf(large), 1);
    }
  }
}

TEST(Elementary, StaysWithinOne) {
  for (int step = 0; step < 20 * 1024; ++step) {
    const float x = static_cast<float>(step) / 1024;
    for (const float y : {fused.tanh(x), fused.erf(x), fused.sin(x), fused.cos(x)}) {
      ASSERT_LE(std::abs(y), 1) << x;
    }
  }
}

}  // namespace
}  // namespace relight
