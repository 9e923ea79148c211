#pragma once

// The filters by which images are interpolated.

#include <array>
#include <cmath>

#include "runtime/dtype.h"

namespace relight {

/// Keys' cubic convolution kernel, which has the given slope at a distance of 1.
template <class T>
T cubic_weight(T distance, T slope) {
  const T x = std::abs(distance);
  if (x <= 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
  return x < 2 ? slope * (((x - 5) * x + 8) * x - 4) : 0;
}

/// The weights of the four samples around a point that lies `fraction` past the second.
template <class T>
std::array<T, 4> cubic_weights(T fraction) {
  constexpr T slope = -0.75;
  return {cubic_weight(fraction + 1, slope), cubic_weight(fraction, slope),
          cubic_weight(1 - fraction, slope), cubic_weight(2 - fraction, slope)};
}

/// Calls `visitor.template operator()<T>()` with the type in which floats of `dtype` are computed.
template <class Visitor>
void visit_widened(DType dtype, Visitor&& visitor) {
  if (dtype == DType::float64) return visitor.template operator()<double>();
  return visitor.template operator()<float>();
}

}  // namespace relight
