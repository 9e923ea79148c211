#pragma once

// Special functions on one float64. They give what PyTorch does at poles and outside their domains,
// and never fail.

namespace relight::special {

double erfinv(double x);
/// `exp(x * x) * erfc(x)`.
double erfcx(double x);
/// The inverse of the standard normal distribution function.
double ndtri(double probability);
/// The logarithm of the standard normal distribution function.
double log_ndtr(double x);

double log_gamma(double x);
double digamma(double x);
/// The derivative of `digamma` of this order.
double polygamma(double order, double x);
/// The regularized incomplete gamma functions.
double lower_gamma(double shape, double x);
double upper_gamma(double shape, double x);
/// Hurwitz's zeta function: the sum of `pow(shift + k, -exponent)` over k from 0.
double zeta(double exponent, double shift);

/// The modified Bessel function of the first kind and of order 0 or 1, times `exp(-abs(x))`.
double scaled_bessel_i(int order, double x);

}  // namespace relight::special
