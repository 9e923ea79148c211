#pragma once

// Integers that are ordered as `sort` orders elements, so that one kernel sorts every dtype.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace relight {

/// Among floats, NaN is the largest.
inline constexpr int64_t nan_key = std::numeric_limits<int64_t>::max();

inline int64_t sort_key(int64_t element) { return element; }

/// The two zeros have one key.
inline int64_t sort_key(double element) {
  if (std::isnan(element)) return nan_key;
  const auto magnitude = std::bit_cast<int64_t>(std::abs(element));
  return element < 0 ? -magnitude : magnitude;
}

/// The same order for float32, in an unsigned key.
inline uint32_t narrow_sort_key(float element) {
  constexpr uint32_t zero_key = uint32_t{1} << 31;
  const auto magnitude = std::bit_cast<uint32_t>(std::abs(element));
  const uint32_t key = element < 0 ? zero_key - magnitude : zero_key + magnitude;
  return std::isnan(element) ? UINT32_MAX : key;
}

}  // namespace relight
