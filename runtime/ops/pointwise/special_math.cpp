#include "runtime/ops/pointwise/special_math.h"

#include <cmath>
#include <limits>
#include <numbers>

#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>

namespace relight::special {
namespace {

namespace policies = boost::math::policies;
using policies::ignore_error;
using std::numbers::pi;
using std::numbers::sqrt2;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Errors become NaN and infinities.
using Quiet =
    policies::policy<policies::domain_error<ignore_error>, policies::pole_error<ignore_error>,
                     policies::overflow_error<ignore_error>, policies::rounding_error<ignore_error>,
                     policies::evaluation_error<ignore_error>, policies::promote_double<false>>;

/// The sum of a series from 1, where `ratio(k)` leads to term k. An asymptotic one must reach full
/// precision before it diverges.
template <class Ratio>
double series(const Ratio& ratio) {
  double sum = 1;
  double term = 1;
  for (int k = 1; std::abs(term) > std::numeric_limits<double>::epsilon() * sum; ++k) {
    term *= ratio(k);
    sum += term;
  }
  return sum;
}

bool is_regular(double shape, double x) {
  return shape > 0 && x > 0 && std::isfinite(shape) && std::isfinite(x);
}

/// `lower_gamma` at the edges of its domain and beyond them.
double lower_gamma_limit(double shape, double x) {
  if (std::isunordered(shape, x) || shape < 0 || x < 0 || shape == x) return not_a_number;
  return x > shape ? 1 : 0;
}

}  // namespace

double erfinv(double x) { return std::isnan(x) ? x : boost::math::erf_inv(x, Quiet()); }

double erfcx(double x) {
  if (!(x > 10)) return std::exp(x * x) * std::erfc(x);
  return series([x](double k) { return (0.5 - k) / (x * x); }) * std::numbers::inv_sqrtpi / x;
}

double ndtri(double probability) {
  if (std::isnan(probability)) return probability;
  return 0 - sqrt2 * boost::math::erfc_inv(2 * probability, Quiet());
}

double log_ndtr(double x) {
  if (x < -1) return std::log(erfcx(-x / sqrt2) / 2) - x * x / 2;
  return std::log1p(-std::erfc(x / sqrt2) / 2);
}

double log_gamma(double x) {
  int sign = 0;  // Plain `lgamma` writes this to a global.
  return ::lgamma_r(x, &sign);
}

double digamma(double x) {
  if (x == 0) return std::copysign(infinity, -x);
  if (!std::isfinite(x)) return x > 0 ? x : not_a_number;
  return boost::math::digamma(x, Quiet());
}

double polygamma(double order, double x) {
  if (order == 0) return digamma(x);
  if (order == 1 && x < 0) return std::pow(pi / std::sin(pi * x), 2) - zeta(2, 1 - x);
  return (std::fmod(order, 2) == 1 ? 1 : -1) * std::tgamma(order + 1) * zeta(order + 1, x);
}

double lower_gamma(double shape, double x) {
  return is_regular(shape, x) ? boost::math::gamma_p(shape, x, Quiet())
                              : lower_gamma_limit(shape, x);
}

double upper_gamma(double shape, double x) {
  return is_regular(shape, x) ? boost::math::gamma_q(shape, x, Quiet())
                              : 1 - lower_gamma_limit(shape, x);
}

double zeta(double exponent, double shift) {
  if (exponent == 1) return infinity;
  if (!(exponent > 1)) return not_a_number;
  if (shift <= 0 && shift == std::floor(shift)) return infinity;
  if (shift < 0) {
    if (exponent != std::floor(exponent)) return not_a_number;
    // The terms with a negative base mirror a stretch of another such series.
    const double fraction = shift - std::floor(shift);
    const double mirrored = zeta(exponent, 1 - fraction) - zeta(exponent, 1 - shift);
    return zeta(exponent, fraction) + std::pow(-1, exponent) * mirrored;
  }

  // The first terms are added up, and the Euler-Maclaurin formula gives the rest.
  constexpr int first_terms = 16;
  constexpr double bernoulli[] = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                  5. / 66, -691. / 2730, 7. / 6};
  double sum = 0;
  for (int k = 0; k < first_terms; ++k) sum += std::pow(shift + k, -exponent);
  const double base = shift + first_terms;
  const double power = std::pow(base, -exponent);
  sum += std::pow(base, 1 - exponent) / (exponent - 1) + power / 2;
  if (power == 0) return sum;
  double factor = power * exponent / (2 * base);
  for (double k = 2; const double number : bernoulli) {
    sum += number * factor;
    factor *= (exponent + k - 1) * (exponent + k) / ((k + 1) * (k + 2) * base * base);
    k += 2;
  }
  return sum;
}

double scaled_bessel_i(int order, double x) {
  const double size = std::abs(x);
  if (size < 25) {
    const double sum = series([=](double k) { return x * x / (4 * k * (k + order)); });
    return std::pow(x / 2, order) * sum * std::exp(-size);
  }
  const double sum =
      series([=](double k) { return ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size); });
  return (order == 1 && x < 0 ? -sum : sum) / std::sqrt(2 * pi * size);
}

}  // namespace relight::special
