#pragma once

// Broadcasting and strides, for `int64_t` and `SymInt` alike, so that the tiers cannot disagree.
// The stride of a dimension of size 1 means nothing, and no function here depends on it.

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "runtime/dtype.h"
#include "runtime/shape/sym_int.h"
#include "runtime/support/small_vector.h"

namespace relight {

template <class Size>
using SizesOf = SmallVector<Size>;
using Sizes = SizesOf<int64_t>;
using SymSizes = SizesOf<SymInt>;

/// Dimensions from the one with the largest stride to the one with the smallest.
using DimOrder = SmallVector<int64_t>;

/// The order that has dimension 1 innermost. The rank is at least 2.
DimOrder channels_last(int64_t rank);

/// Everything about a tensor but its storage. Strides and the offset count elements, and none is
/// negative.
template <class Size>
struct LayoutOf {
  DType dtype = DType::float32;
  SizesOf<Size> sizes;
  SizesOf<Size> strides;
  Size offset = 0;
  /// In what the optimizer knows of a program for a GPU, whether the tensor is on the CPU instead.
  /// A tensor's own layout leaves that to its storage.
  bool is_on_host = false;

  int64_t rank() const { return static_cast<int64_t>(sizes.size()); }
  bool operator==(const LayoutOf&) const
    requires std::integral<Size>
  = default;
};
using Layout = LayoutOf<int64_t>;
using SymLayout = LayoutOf<SymInt>;

/// Turns a dimension that may count from the end into an index, or fails as PyTorch does. A tensor
/// of rank 0 accepts 0 and -1.
int64_t wrap_dim(int64_t dim, int64_t rank);

/// The sizes as text, such as `[2, 3]`.
template <class Size>
std::string sizes_text(const SizesOf<Size>& sizes);

template <class Size>
Size element_count(const SizesOf<Size>& sizes);

/// Fails on a negative size, and on sizes whose product overflows.
template <class Size>
LayoutOf<Size> dense_layout(DType dtype, SizesOf<Size> sizes, const DimOrder& order);
template <class Size>
LayoutOf<Size> contiguous_layout(DType dtype, SizesOf<Size> sizes);

template <class Size>
bool is_contiguous(const LayoutOf<Size>& layout);

/// The order of the dimensions, if the elements provably fill a block without gaps or overlaps.
template <class Size>
std::optional<DimOrder> dense_order(const LayoutOf<Size>& layout);

/// Whether the strides prove that no two elements are one in memory.
template <class Size>
bool has_distinct_elements(const LayoutOf<Size>& layout);

/// A symbolic size is never stretched: it must equal the other size, unless that is the constant 1.
template <class Size>
SizesOf<Size> broadcast_sizes(const SizesOf<Size>& a, const SizesOf<Size>& b);

/// The view of `layout` that has these sizes, with a stride of 0 where it was stretched.
template <class Size>
LayoutOf<Size> broadcast_layout(const LayoutOf<Size>& layout, const SizesOf<Size>& sizes);

/// The dense result of a pointwise operator: its operands' broadcast sizes, in the stride order of
/// the first operand that has one.
template <class Size>
LayoutOf<Size> pointwise_layout(DType dtype, std::span<const LayoutOf<Size>* const> operands);

/// A dense layout with the dtype, the sizes and the stride order of `model`.
template <class Size>
LayoutOf<Size> dense_like(const LayoutOf<Size>& model) {
  const LayoutOf<Size>* operand = &model;
  return pointwise_layout<Size>(model.dtype, {&operand, 1});
}

SymLayout symbolic(const Layout& layout);
bool identical(const SymSizes& a, const SymSizes& b);
/// Compares dtypes, sizes and the strides that matter, but not offsets.
bool same_shape_and_strides(const SymLayout& a, const SymLayout& b);

}  // namespace relight
