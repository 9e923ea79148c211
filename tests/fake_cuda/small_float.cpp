#include "tests/fake_cuda/small_float.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fake_cuda {
namespace {

constexpr int sign_bit = 0x8000;
constexpr int canonical_nan = 0x7fff;

int infinity_of(const SmallFloat& format) { return (2 * format.bias + 1) << format.fraction_bits; }

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

}  // namespace

// Both directions count a magnitude in units of its last place. Adding that count to the exponent
// field, less one, gives the encoding: the leading bit of a normal number restores the one.

double SmallFloat::widen(uint16_t bits) const {
  const double sign = (bits & sign_bit) != 0 ? -1 : 1;
  const int magnitude = bits & ~sign_bit;
  if (magnitude > infinity_of(*this)) return NAN;
  if (magnitude == infinity_of(*this)) return sign * INFINITY;
  const int field = std::max(magnitude >> fraction_bits, 1);
  const int units = magnitude - ((field - 1) << fraction_bits);
  return sign * units * power_of_two(field - bias - fraction_bits);
}

uint16_t SmallFloat::narrow(double value) const {
  if (std::isnan(value)) return canonical_nan;
  const int sign = std::signbit(value) ? sign_bit : 0;
  const int infinity = infinity_of(*this);
  if (std::isinf(value)) return sign | infinity;

  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const double units = std::abs(std::nearbyint(value * power_of_two(fraction_bits - exponent)));
  const int magnitude = ((exponent + bias - 1) << fraction_bits) + static_cast<int>(units);
  if (magnitude < infinity) return sign | magnitude;
  const bool rounds_toward_zero = std::nearbyint(std::copysign(0.75, value)) == 0;
  return sign | (rounds_toward_zero ? infinity - 1 : infinity);
}

}  // namespace fake_cuda
