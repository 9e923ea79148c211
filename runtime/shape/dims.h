#pragma once

// What shape functions of several families need. Each is a template over `Size`.

#include <cstdint>
#include <type_traits>

#include "runtime/shape/fact.h"
#include "runtime/shape/layout.h"
#include "runtime/support/error.h"

namespace relight {

// A program's integers may be anything, and plain overflow is undefined. `SymInt` wraps already.
constexpr int64_t wrapping_add(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_sub(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_mul(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
inline SymInt wrapping_add(const SymInt& a, const SymInt& b) { return a + b; }
inline SymInt wrapping_sub(const SymInt& a, const SymInt& b) { return a - b; }
inline SymInt wrapping_mul(const SymInt& a, const SymInt& b) { return a * b; }

/// Gives up on inference unless `a * b + c` can be kept from overflowing for other values than the
/// hints.
template <class Size>
void require_no_overflow(const Size& a, const Size& b, const Size& c) {
  if constexpr (std::is_same_v<Size, SymInt>) {
    const bool is_constant = a.is_constant() && b.is_constant() && c.is_constant();
    if (!is_constant && !rule_out_overflow(a, b, c)) throw NotInferable{};
  }
}

/// Adds terms of a size, and fails on overflow, since a wrapped result could pass for a valid size.
template <class Size>
Size checked_add(const Size& a, const Size& b) {
  int64_t sum = 0;
  check(!__builtin_add_overflow(hint(a), hint(b), &sum), "a size overflows");
  require_no_overflow<Size>(a, 1, b);
  return a + b;
}
template <class Size>
Size checked_mul(const Size& a, const Size& b) {
  int64_t product = 0;
  check(!__builtin_mul_overflow(hint(a), hint(b), &product), "a size overflows");
  require_no_overflow<Size>(a, b, 0);
  return a * b;
}

/// The dividend must not be negative, and the divisor must be positive.
template <class Size>
Size ceil_div(const Size& a, const Size& b) {
  return wrapping_add(floor_div(wrapping_sub(a, Size(1)), b), Size(1));
}

/// `len(range(start, end, step))`.
template <class Size>
Size range_length(const Size& start, const Size& end, const Size& step) {
  check(step != 0, "the step of a range must not be zero");
  if (step > 0) return start <= end ? ceil_div(wrapping_sub(end, start), step) : 0;
  return end <= start ? ceil_div(wrapping_sub(start, end), wrapping_sub(Size(0), step)) : 0;
}

/// Wraps a dimension as `wrap_dim` does, but refuses a tensor of rank 0.
inline int64_t existing_dim(int64_t dim, int64_t rank) {
  check(rank > 0, "dimension specified as {} but the tensor has no dimensions", dim);
  return wrap_dim(dim, rank);
}

/// Whether `dims` names each dimension. Fails on one that is named twice.
inline SmallVector<bool> named_dims(const Sizes& dims, int64_t rank) {
  SmallVector<bool> is_named(rank > 0 ? rank : 1, false);
  for (const int64_t dim : dims) {
    bool& named = is_named[wrap_dim(dim, rank)];
    check(!named, "dim {} appears multiple times in the list of dims", dim);
    named = true;
  }
  return is_named;
}

template <class Size>
LayoutOf<Size> without_dim(LayoutOf<Size> layout, int64_t dim) {
  layout.sizes.erase(layout.sizes.begin() + dim);
  layout.strides.erase(layout.strides.begin() + dim);
  return layout;
}

/// The layout with a new dimension of size 1 before `dim`.
template <class Size>
LayoutOf<Size> with_unit_dim(LayoutOf<Size> layout, int64_t dim) {
  const Size stride =
      dim < layout.rank() ? wrapping_mul(layout.sizes[dim], layout.strides[dim]) : Size(1);
  layout.sizes.insert(layout.sizes.begin() + dim, Size(1));
  layout.strides.insert(layout.strides.begin() + dim, stride);
  return layout;
}

/// A tensor of rank 0 counts as a vector of one element.
template <class Size>
LayoutOf<Size> at_least_vector(const LayoutOf<Size>& layout) {
  return layout.rank() == 0 ? with_unit_dim(layout, 0) : layout;
}

/// The caller has checked the range.
template <class Size>
LayoutOf<Size> narrowed(LayoutOf<Size> layout, int64_t dim, const Size& start, const Size& length) {
  layout.offset = wrapping_add(layout.offset, wrapping_mul(start, layout.strides[dim]));
  layout.sizes[dim] = length;
  return layout;
}

template <class Size>
void check_same_dtype(const LayoutOf<Size>& a, const LayoutOf<Size>& b) {
  if (a.dtype == b.dtype) return;
  fail("expected tensors of one dtype, but got {} and {}", dtype_name(a.dtype),
       dtype_name(b.dtype));
}

}  // namespace relight
