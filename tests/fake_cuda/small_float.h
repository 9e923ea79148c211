#pragma once

#include <cstdint>

namespace fake_cuda {

/// A 16-bit floating-point format.
struct SmallFloat {
  int fraction_bits;
  int bias;

  double widen(uint16_t bits) const;
  /// Rounds once, in the thread's current rounding direction.
  uint16_t narrow(double value) const;
};

inline constexpr SmallFloat float16 = {.fraction_bits = 10, .bias = 15};
inline constexpr SmallFloat bfloat16 = {.fraction_bits = 7, .bias = 127};

}  // namespace fake_cuda
