#pragma once

// The C++ type of each dtype's elements.

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "runtime/dtype.h"

namespace relight {

/// IEEE binary16. Conversion rounds to nearest, ties to even.
struct Float16 {
  Float16() = default;
  explicit Float16(float value) : bits(std::bit_cast<uint16_t>(static_cast<_Float16>(value))) {}
  operator float() const { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

  uint16_t bits;
};

/// The upper half of a float32. Conversion rounds to nearest, ties to even.
struct BFloat16 {
  static constexpr uint16_t quiet_nan = 0x7FC0;

  BFloat16() = default;
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = wide + 0x7FFF + ((wide >> 16) & 1);
    bits = std::isnan(value) ? quiet_nan : static_cast<uint16_t>(rounded >> 16);
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

/// Calls `visitor.template operator()<T>()` with the element type of `dtype`. Fails unless it is
/// computable.
template <class Visitor>
decltype(auto) visit_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::boolean:
      return visitor.template operator()<bool>();
    case DType::uint8:
      return visitor.template operator()<uint8_t>();
    case DType::int8:
      return visitor.template operator()<int8_t>();
    case DType::int16:
      return visitor.template operator()<int16_t>();
    case DType::int32:
      return visitor.template operator()<int32_t>();
    case DType::int64:
      return visitor.template operator()<int64_t>();
    case DType::float16:
      return visitor.template operator()<Float16>();
    case DType::bfloat16:
      return visitor.template operator()<BFloat16>();
    case DType::float32:
      return visitor.template operator()<float>();
    case DType::float64:
      return visitor.template operator()<double>();
    default:
      refuse_to_compute(dtype);
  }
}

/// Works like `visit_dtype`, but takes the wide unsigned dtypes too, for code that converts
/// elements.
template <class Visitor>
decltype(auto) visit_real_dtype(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::uint16:
      return visitor.template operator()<uint16_t>();
    case DType::uint32:
      return visitor.template operator()<uint32_t>();
    case DType::uint64:
      return visitor.template operator()<uint64_t>();
    default:
      return visit_dtype(dtype, visitor);
  }
}

}  // namespace relight
