#pragma once

// The dtypes, under each of libtorch's names for them.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <relight/torch/errors.h>

namespace relight::libtorch {

/// A float of 16 bits, which computes as a `float`.
template <int fraction_bits>
struct NarrowFloat {
  NarrowFloat() = default;
  NarrowFloat(float value) {
    const float size = std::abs(value);
    int bits = std::isnan(value) ? infinity | one / 2 : infinity;
    if (std::isfinite(value)) {
      // A fraction that rounds up carries into the exponent, and from the largest to infinity.
      const int exponent = std::max(std::ilogb(size), 1 - bias);
      const auto digits =
          static_cast<int>(std::nearbyint(std::ldexp(size, fraction_bits - exponent)));
      bits = std::min((exponent + bias - 1) * one + digits, infinity);
    }
    x = static_cast<uint16_t>(std::signbit(value) ? bits | sign : bits);
  }

  operator float() const {
    const int bits = x & ~sign;
    const int exponent = std::max(bits / one, 1);
    const auto digits = static_cast<float>(bits - (exponent - 1) * one);
    const float size = bits < infinity    ? std::ldexp(digits, exponent - bias - fraction_bits)
                       : bits == infinity ? std::numeric_limits<float>::infinity()
                                          : std::numeric_limits<float>::quiet_NaN();
    return (x & sign) != 0 ? -size : size;
  }

  uint16_t x;

 private:
  static constexpr int sign = 0x8000;
  static constexpr int one = 1 << fraction_bits;
  static constexpr int infinity = sign - one;
  static constexpr int bias = infinity / one / 2;
};

}  // namespace relight::libtorch

namespace c10 {
inline namespace on_relight {

using Half = relight::libtorch::NarrowFloat<10>;
using BFloat16 = relight::libtorch::NarrowFloat<7>;
template <class T>
using complex = std::complex<T>;

// Each row has a dtype's name, its code, its element, and the name that `dtype()` prints.
#define RELIGHT_FOR_EACH_DTYPE(row)                                                                \
  row(Byte, RELIGHT_UINT8, uint8_t, "unsigned char") row(                                          \
      Char, RELIGHT_INT8, int8_t, "signed char") row(Short, RELIGHT_INT16, int16_t, "short int")   \
      row(Int, RELIGHT_INT32, int32_t, "int") row(Long, RELIGHT_INT64, int64_t, "long int")        \
          row(Half, RELIGHT_FLOAT16, c10::Half, "c10::Half")                                       \
              row(Float, RELIGHT_FLOAT32, float, "float")                                          \
                  row(Double, RELIGHT_FLOAT64, double, "double") row(                              \
                      ComplexFloat, RELIGHT_COMPLEX64, std::complex<float>, "c10::complex<float>") \
                      row(ComplexDouble, RELIGHT_COMPLEX128, std::complex<double>,                 \
                          "c10::complex<double>") row(Bool, RELIGHT_BOOL, bool, "bool")            \
                          row(BFloat16, RELIGHT_BFLOAT16, c10::BFloat16, "c10::BFloat16")          \
                              row(UInt16, RELIGHT_UINT16, uint16_t, "short unsigned int")          \
                                  row(UInt32, RELIGHT_UINT32, uint32_t, "unsigned int")            \
                                      row(UInt64, RELIGHT_UINT64, uint64_t, "long unsigned int")

#define RELIGHT_ENUMERATOR(name, code, element, text) name = (code),
enum class ScalarType : int8_t { RELIGHT_FOR_EACH_DTYPE(RELIGHT_ENUMERATOR) };
#undef RELIGHT_ENUMERATOR

template <class Element>
struct CppTypeToScalarType;

#define RELIGHT_CONSTANTS(name, code, element, text)      \
  inline constexpr ScalarType k##name = ScalarType::name; \
  template <>                                             \
  struct CppTypeToScalarType<element> : std::integral_constant<ScalarType, k##name> {};
RELIGHT_FOR_EACH_DTYPE(RELIGHT_CONSTANTS)
#undef RELIGHT_CONSTANTS

}  // namespace on_relight
}  // namespace c10

namespace relight::libtorch {

struct DTypeFacts {
  const char* name;
  const char* element_name;
  size_t element_size;
};

inline DTypeFacts facts_of(c10::ScalarType dtype) {
#define RELIGHT_FACTS(name, code, element, text) \
  if (dtype == c10::k##name) return {#name, text, sizeof(element)};
  RELIGHT_FOR_EACH_DTYPE(RELIGHT_FACTS)
#undef RELIGHT_FACTS
  fail("relight has no dtype with the number ", static_cast<int>(dtype));
}
#undef RELIGHT_FOR_EACH_DTYPE

}  // namespace relight::libtorch

namespace caffe2 {
inline namespace on_relight {

/// What `Tensor::dtype` gives. It differs from a `ScalarType` only in how it prints.
class TypeMeta {
 public:
  explicit TypeMeta(c10::ScalarType dtype = c10::kFloat) : dtype_(dtype) {}

  c10::ScalarType toScalarType() const { return dtype_; }
  std::string_view name() const { return relight::libtorch::facts_of(dtype_).element_name; }
  size_t itemsize() const { return relight::libtorch::facts_of(dtype_).element_size; }

  friend bool operator==(TypeMeta a, TypeMeta b) { return a.dtype_ == b.dtype_; }
  friend bool operator==(TypeMeta a, c10::ScalarType b) { return a.dtype_ == b; }
  friend bool operator==(c10::ScalarType a, TypeMeta b) { return a == b.dtype_; }
  friend bool operator!=(TypeMeta a, TypeMeta b) { return a.dtype_ != b.dtype_; }
  friend bool operator!=(TypeMeta a, c10::ScalarType b) { return a.dtype_ != b; }
  friend bool operator!=(c10::ScalarType a, TypeMeta b) { return a != b.dtype_; }
  friend std::ostream& operator<<(std::ostream& out, TypeMeta meta) { return out << meta.name(); }

 private:
  c10::ScalarType dtype_;
};

}  // namespace on_relight
}  // namespace caffe2

namespace c10 {
inline namespace on_relight {

inline const char* toString(ScalarType dtype) { return relight::libtorch::facts_of(dtype).name; }
inline size_t elementSize(ScalarType dtype) { return caffe2::TypeMeta(dtype).itemsize(); }
inline ScalarType typeMetaToScalarType(caffe2::TypeMeta meta) { return meta.toScalarType(); }
inline std::ostream& operator<<(std::ostream& out, ScalarType dtype) {
  return out << toString(dtype);
}

}  // namespace on_relight
}  // namespace c10

namespace torch {
inline namespace on_relight {

using Dtype = c10::ScalarType;
inline constexpr Dtype kUInt8 = c10::kByte, kU8 = kUInt8;
inline constexpr Dtype kInt8 = c10::kChar, kI8 = kInt8;
inline constexpr Dtype kInt16 = c10::kShort, kI16 = kInt16;
inline constexpr Dtype kInt32 = c10::kInt, kI32 = kInt32;
inline constexpr Dtype kInt64 = c10::kLong, kI64 = kInt64;
inline constexpr Dtype kFloat16 = c10::kHalf, kF16 = kFloat16;
inline constexpr Dtype kFloat32 = c10::kFloat, kF32 = kFloat32;
inline constexpr Dtype kFloat64 = c10::kDouble, kF64 = kFloat64;

}  // namespace on_relight
}  // namespace torch
