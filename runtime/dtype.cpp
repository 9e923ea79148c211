#include "runtime/dtype.h"

#include <algorithm>

#include "runtime/support/error.h"

namespace relight {
namespace {

struct Names {
  DType dtype;
  std::string_view python;
  std::string_view scalar_type;
};

constexpr std::array<Names, storable_dtypes.size()> names = {{
    {DType::boolean, "bool", "Bool"},
    {DType::uint8, "uint8", "Byte"},
    {DType::int8, "int8", "Char"},
    {DType::int16, "int16", "Short"},
    {DType::int32, "int32", "Int"},
    {DType::int64, "int64", "Long"},
    {DType::float16, "float16", "Half"},
    {DType::bfloat16, "bfloat16", "BFloat16"},
    {DType::float32, "float32", "Float"},
    {DType::float64, "float64", "Double"},
    {DType::complex64, "complex64", "ComplexFloat"},
    {DType::complex128, "complex128", "ComplexDouble"},
    {DType::uint16, "uint16", "UInt16"},
    {DType::uint32, "uint32", "UInt32"},
    {DType::uint64, "uint64", "UInt64"},
}};

const Names& names_of(DType dtype) { return *std::ranges::find(names, dtype, &Names::dtype); }

}  // namespace

std::string_view dtype_name(DType dtype) { return names_of(dtype).python; }

std::string_view scalar_type_name(DType dtype) { return names_of(dtype).scalar_type; }

DType dtype_from_code(int64_t code) {
  for (DType dtype : storable_dtypes) {
    if (static_cast<int64_t>(dtype) == code) return dtype;
  }
  fail("relight has no dtype with the number {}", code);
}

void refuse_to_compute(DType dtype) {
  check(is_complex(dtype), "relight cannot compute in {}; convert the tensor with to() first",
        dtype_name(dtype));
  fail("relight needs real elements here; take the complex tensor's real, imag or abs() first");
}

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (is_complex(a) || is_complex(b)) {
    return complex_dtype(promote_types(real_dtype(a), real_dtype(b)));
  }
  check(is_floating(a) || is_floating(b) || (is_computable(a) && is_computable(b)),
        "{} and {} have no common dtype", dtype_name(a), dtype_name(b));
  if (category(a) != category(b)) return category(a) > category(b) ? a : b;
  if (item_size(a) != item_size(b)) return item_size(a) > item_size(b) ? a : b;
  // Two dtypes of one size, neither of which holds the other's values.
  return is_floating(a) ? DType::float32 : DType::int16;
}

void ResultType::add(DType dtype, Strength strength) {
  if (strength == Strength::number && is_floating(dtype)) dtype = DType::float32;
  DType& so_far = by_strength_[static_cast<size_t>(strength)];
  so_far = so_far == DType::boolean ? dtype : promote_types(so_far, dtype);
}

DType ResultType::get() const {
  DType result = by_strength_.front();
  for (DType stronger : by_strength_) {
    if (category(stronger) >= category(result)) {
      result = stronger;
    } else if (is_floating(stronger)) {
      // The weaker operand makes the result complex, but has no say in its precision.
      result = complex_dtype(stronger);
    }
  }
  return result;
}

}  // namespace relight
