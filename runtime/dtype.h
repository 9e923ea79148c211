#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace relight {

/// The numbers are PyTorch's, since saved programs pass dtypes as integers.
enum class DType : uint8_t {
  uint8 = 0,
  int8 = 1,
  int16 = 2,
  int32 = 3,
  int64 = 4,
  float16 = 5,
  float32 = 6,
  float64 = 7,
  complex64 = 9,
  complex128 = 10,
  boolean = 11,
  bfloat16 = 15,
  uint16 = 27,
  uint32 = 28,
  uint64 = 29,
};

/// The dtypes that formulas and kernels compute in.
inline constexpr std::array all_dtypes = {
    DType::boolean, DType::uint8,   DType::int8,     DType::int16,   DType::int32,
    DType::int64,   DType::float16, DType::bfloat16, DType::float32, DType::float64};

/// The dtypes that a tensor can have, beginning with `all_dtypes`.
inline constexpr std::array storable_dtypes = {
    DType::boolean,   DType::uint8,      DType::int8,     DType::int16,   DType::int32,
    DType::int64,     DType::float16,    DType::bfloat16, DType::float32, DType::float64,
    DType::complex64, DType::complex128, DType::uint16,   DType::uint32,  DType::uint64};

/// The categories are in rising order: a result takes the highest among its operands'.
enum class Category : uint8_t { boolean, integer, floating, complex };

constexpr Category category(DType dtype) {
  switch (dtype) {
    case DType::boolean:
      return Category::boolean;
    case DType::float16:
    case DType::bfloat16:
    case DType::float32:
    case DType::float64:
      return Category::floating;
    case DType::complex64:
    case DType::complex128:
      return Category::complex;
    default:
      return Category::integer;
  }
}

constexpr bool is_floating(DType dtype) { return category(dtype) == Category::floating; }

constexpr bool is_complex(DType dtype) { return category(dtype) == Category::complex; }

/// PyTorch stores and converts these, but has little arithmetic for them.
constexpr bool is_wide_unsigned(DType dtype) { return dtype >= DType::uint16; }

/// Whether formulas and kernels know the dtype. The optimizer keeps no fact about any other.
constexpr bool is_computable(DType dtype) { return !is_complex(dtype) && !is_wide_unsigned(dtype); }

/// The dtype of a complex number's two parts. Any other is its own.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::complex64 ? DType::float32 : DType::float64;
}

/// The complex dtype with the precision of this one.
constexpr DType complex_dtype(DType dtype) {
  return real_dtype(dtype) == DType::float64 ? DType::complex128 : DType::complex64;
}

constexpr int64_t item_size(DType dtype) {
  switch (dtype) {
    case DType::int16:
    case DType::uint16:
    case DType::float16:
    case DType::bfloat16:
      return 2;
    case DType::int32:
    case DType::uint32:
    case DType::float32:
      return 4;
    case DType::int64:
    case DType::uint64:
    case DType::float64:
    case DType::complex64:
      return 8;
    case DType::complex128:
      return 16;
    default:
      return 1;
  }
}

/// The dtype that arithmetic is done in: float32 for the 16-bit floats, else `dtype` itself.
constexpr DType widened(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

/// The `float32` of `torch.float32`.
std::string_view dtype_name(DType dtype);

/// The `Float` of `torch.FloatStorage` and of the IR's `Float(2, 3)`.
std::string_view scalar_type_name(DType dtype);

/// Fails on a number that names no dtype of relight's.
DType dtype_from_code(int64_t code);

/// Fails, and tells how to get from this dtype to one that is computable.
[[noreturn]] void refuse_to_compute(DType dtype);

/// Promotes as `torch.promote_types` does.
DType promote_types(DType a, DType b);

/// Whether a result of dtype `from` may be written in place to a tensor of dtype `to`.
constexpr bool can_cast(DType from, DType to) { return category(from) <= category(to); }

/// How much say an operand has in promotion. A weaker one counts only if its category is higher.
enum class Strength : uint8_t { number, zero_dim, dimensioned };

/// `torch.result_type` over any number of operands.
class ResultType {
 public:
  /// A Python number has the dtype bool, int64 or float64.
  void add(DType dtype, Strength strength);
  DType get() const;

 private:
  std::array<DType, 3> by_strength_ = {DType::boolean, DType::boolean, DType::boolean};
};

}  // namespace relight
