#include "runtime/shape/layout.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <type_traits>

#include "runtime/support/error.h"

namespace relight {
namespace {

/// With no more elements than this, the size in bytes cannot overflow either.
constexpr int64_t most_elements = int64_t{1} << 59;

DimOrder contiguous_order(size_t rank) {
  DimOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

/// Completes an order of the dimensions that matter. The others keep their own positions.
DimOrder with_unit_dims(const DimOrder& innermost_first, size_t rank) {
  DimOrder order = contiguous_order(rank);
  auto next = innermost_first.rbegin();
  for (int64_t& dim : order) {
    if (std::ranges::count(innermost_first, dim) > 0) dim = *next++;
  }
  return order;
}

/// The stride of the dimension outside one with this size and stride.
template <class Size>
Size stride_around(const SizesOf<Size>& sizes, int64_t dim, const Size& stride) {
  const Size& size = sizes[dim];
  if (size < 0) [[unlikely]] {
    fail("Trying to create tensor with negative dimension {}: {}", hint(size), sizes_text(sizes));
  }
  int64_t product = 0;
  if (__builtin_mul_overflow(hint(size), hint(stride), &product) || product > most_elements)
      [[unlikely]] {
    fail("Storage size calculation overflowed with sizes={}", sizes_text(sizes));
  }
  // Values that would fail here are kept away, unless the hints are themselves close to that.
  if constexpr (std::is_same_v<Size, SymInt>) rule_out_overflow(size, stride, 0);
  return identical(size, 0) ? stride : stride * size;
}

template <class Size>
bool is_provably_in_contiguous_order(const LayoutOf<Size>& layout) {
  const Size* outer = nullptr;
  for (int64_t dim = 0; dim < layout.rank(); ++dim) {
    const Size& stride = layout.strides[dim];
    if (identical(layout.sizes[dim], 1) || identical(stride, 0)) continue;
    if (outer != nullptr && !provably_at_most(stride, *outer)) {
      // A stride that is a product of sizes falls short only in an empty tensor.
      const std::optional<DimOrder> order = dense_order(layout);
      return order && std::ranges::is_sorted(*order);
    }
    outer = &stride;
  }
  return true;
}

/// PyTorch's insertion sort, in which the first operand that tells two dimensions apart decides.
template <class Size>
DimOrder stride_order(const SizesOf<Size>& sizes, std::span<const LayoutOf<Size>* const> operands) {
  std::vector<SizesOf<Size>> all_strides;
  for (const auto* operand : operands) {
    all_strides.push_back(broadcast_layout(*operand, sizes).strides);
  }
  const auto is_outside = [&](int64_t dim, int64_t other) -> std::optional<bool> {
    for (const SizesOf<Size>& strides : all_strides) {
      if (strides[dim] == 0 || strides[other] == 0 || strides[dim] == strides[other]) continue;
      return strides[dim] > strides[other];
    }
    return std::nullopt;
  };

  DimOrder innermost_first;
  for (auto dim = std::ssize(sizes) - 1; dim >= 0; --dim) {
    if (sizes[dim] == 1) continue;
    innermost_first.push_back(dim);
    auto position = std::ssize(innermost_first) - 1;
    for (auto earlier = position - 1; earlier >= 0; --earlier) {
      const std::optional<bool> swap = is_outside(innermost_first[earlier], dim);
      if (swap == false) break;
      if (swap == true) {
        std::swap(innermost_first[earlier], innermost_first[position]);
        position = earlier;
      }
    }
  }
  return with_unit_dims(innermost_first, sizes.size());
}

/// The order of the first operand that tells any dimensions apart, if it is dense and tells all of
/// them. Sorting would give the same, but would have to ask of each symbol whether it is 1.
std::optional<DimOrder> order_of_dense_leader(const SymSizes& sizes,
                                              std::span<const SymLayout* const> operands) {
  for (const SymLayout* operand : operands) {
    const auto may_vary = [](const SymInt& size) { return !identical(size, 1); };
    if (std::ranges::count_if(operand->sizes, may_vary) <= 1) continue;
    return identical(operand->sizes, sizes) ? dense_order(*operand) : std::nullopt;
  }
  return std::nullopt;
}

template <class Size>
void broadcast_into(SizesOf<Size>& sizes, const SizesOf<Size>& other) {
  if (sizes.size() < other.size()) sizes.insert(sizes.begin(), other.size() - sizes.size(), 1);
  const size_t skipped = sizes.size() - other.size();
  for (size_t dim = sizes.size(); dim-- > skipped;) {
    const Size& size = other[dim - skipped];
    if (identical(sizes[dim], 1)) {
      sizes[dim] = size;
    } else if (!identical(size, 1)) {
      if (sizes[dim] != size) [[unlikely]] {
        fail(
            "The size of tensor a ({}) must match the size of tensor b ({}) at non-singleton "
            "dimension {}",
            hint(sizes[dim]), hint(size), dim);
      }
      if constexpr (std::is_same_v<Size, SymInt>) {
        if (size.is_constant()) sizes[dim] = size;
      }
    }
  }
}

}  // namespace

DimOrder channels_last(int64_t rank) {
  DimOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

int64_t wrap_dim(int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  check(-count <= dim && dim < count,
        "Dimension out of range (expected to be in range of [{}, {}], but got {})", -count,
        count - 1, dim);
  return dim < 0 ? dim + count : dim;
}

template <class Size>
std::string sizes_text(const SizesOf<Size>& sizes) {
  std::string text;
  for (const Size& size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(hint(size));
  return "[" + text + "]";
}

template <class Size>
Size element_count(const SizesOf<Size>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size{1}, std::multiplies<>());
}

template <class Size>
LayoutOf<Size> dense_layout(DType dtype, SizesOf<Size> sizes, const DimOrder& order) {
  LayoutOf<Size> layout{dtype, std::move(sizes), SizesOf<Size>(order.size())};
  Size stride = 1;
  for (const auto dim : order | std::views::reverse) {
    layout.strides[dim] = stride;
    stride = stride_around(layout.sizes, dim, stride);
  }
  return layout;
}

template <class Size>
LayoutOf<Size> contiguous_layout(DType dtype, SizesOf<Size> sizes) {
  const DimOrder order = contiguous_order(sizes.size());
  return dense_layout(dtype, std::move(sizes), order);
}

template <class Size>
bool is_contiguous(const LayoutOf<Size>& layout) {
  Size expected = 1;
  for (int64_t dim = layout.rank() - 1; dim >= 0; --dim) {
    const Size& stride = layout.strides[dim];
    if (!identical(stride, expected) && layout.sizes[dim] != 1 && stride != expected) {
      return element_count(layout.sizes) == 0;
    }
    expected *= layout.sizes[dim];
  }
  return true;
}

template <class Size>
std::optional<DimOrder> dense_order(const LayoutOf<Size>& layout) {
  DimOrder remaining;
  for (int64_t dim = layout.rank() - 1; dim >= 0; --dim) {
    if (identical(layout.sizes[dim], 0)) return contiguous_order(layout.sizes.size());
    if (!identical(layout.sizes[dim], 1)) remaining.push_back(dim);
  }
  DimOrder innermost_first;
  Size expected = 1;
  while (!remaining.empty()) {
    const auto next = std::find_if(remaining.begin(), remaining.end(), [&](int64_t dim) {
      return identical(layout.strides[dim], expected);
    });
    if (next == remaining.end()) return std::nullopt;
    innermost_first.push_back(*next);
    expected *= layout.sizes[*next];
    remaining.erase(next);
  }
  return with_unit_dims(innermost_first, layout.sizes.size());
}

template <class Size>
SizesOf<Size> broadcast_sizes(const SizesOf<Size>& a, const SizesOf<Size>& b) {
  SizesOf<Size> sizes = a;
  broadcast_into(sizes, b);
  return sizes;
}

template <class Size>
LayoutOf<Size> broadcast_layout(const LayoutOf<Size>& layout, const SizesOf<Size>& sizes) {
  const auto refuse = [&] {
    fail("shape {} cannot be broadcast to {}", sizes_text(layout.sizes), sizes_text(sizes));
  };
  if (layout.sizes.size() > sizes.size()) refuse();
  LayoutOf<Size> result{layout.dtype, sizes, SizesOf<Size>(sizes.size(), 0), layout.offset};
  const size_t added = sizes.size() - layout.sizes.size();
  for (size_t dim = added; dim < sizes.size(); ++dim) {
    if (identical(layout.sizes[dim - added], 1)) continue;
    if (layout.sizes[dim - added] != sizes[dim]) refuse();
    result.strides[dim] = layout.strides[dim - added];
  }
  return result;
}

template <class Size>
LayoutOf<Size> pointwise_layout(DType dtype, std::span<const LayoutOf<Size>* const> operands) {
  SizesOf<Size> sizes;
  bool in_contiguous_order = true;
  for (const auto* operand : operands) {
    broadcast_into(sizes, operand->sizes);
    in_contiguous_order = in_contiguous_order && is_provably_in_contiguous_order(*operand);
  }
  if (in_contiguous_order) return contiguous_layout(dtype, std::move(sizes));
  if constexpr (std::is_same_v<Size, SymInt>) {
    if (const std::optional<DimOrder> order = order_of_dense_leader(sizes, operands))
      return dense_layout(dtype, std::move(sizes), *order);
  }
  return dense_layout(dtype, sizes, stride_order(sizes, operands));
}

template <class Size>
bool has_distinct_elements(const LayoutOf<Size>& layout) {
  if (provably_at_most(element_count(layout.sizes), Size(0))) return true;
  DimOrder dims = contiguous_order(layout.rank());
  std::sort(dims.begin(), dims.end(), [&](int64_t a, int64_t b) {
    return hint(layout.strides[a]) < hint(layout.strides[b]);
  });
  Size span = 1;
  for (const int64_t dim : dims) {
    if (provably_at_most(layout.sizes[dim], Size(1))) continue;
    if (!provably_at_most(span, layout.strides[dim])) return false;
    span += (layout.sizes[dim] - 1) * layout.strides[dim];
  }
  return true;
}

SymLayout symbolic(const Layout& layout) {
  return {layout.dtype, SymSizes(layout.sizes.begin(), layout.sizes.end()),
          SymSizes(layout.strides.begin(), layout.strides.end()), layout.offset};
}

bool identical(const SymSizes& a, const SymSizes& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const SymInt& x, const SymInt& y) { return identical(x, y); });
}

bool same_shape_and_strides(const SymLayout& a, const SymLayout& b) {
  if (a.dtype != b.dtype || !identical(a.sizes, b.sizes)) return false;
  for (int64_t dim = 0; dim < a.rank(); ++dim) {
    if (!identical(a.sizes[dim], 1) && !identical(a.strides[dim], b.strides[dim])) return false;
  }
  return true;
}

template std::string sizes_text(const Sizes&);
template std::string sizes_text(const SymSizes&);
template int64_t element_count(const Sizes&);
template SymInt element_count(const SymSizes&);
template Layout dense_layout(DType, Sizes, const DimOrder&);
template SymLayout dense_layout(DType, SymSizes, const DimOrder&);
template Layout contiguous_layout(DType, Sizes);
template SymLayout contiguous_layout(DType, SymSizes);
template bool is_contiguous(const Layout&);
template bool is_contiguous(const SymLayout&);
template std::optional<DimOrder> dense_order(const Layout&);
template std::optional<DimOrder> dense_order(const SymLayout&);
template bool has_distinct_elements(const Layout&);
template bool has_distinct_elements(const SymLayout&);
template Sizes broadcast_sizes(const Sizes&, const Sizes&);
template SymSizes broadcast_sizes(const SymSizes&, const SymSizes&);
template Layout broadcast_layout(const Layout&, const Sizes&);
template SymLayout broadcast_layout(const SymLayout&, const SymSizes&);
template Layout pointwise_layout(DType, std::span<const Layout* const>);
template SymLayout pointwise_layout(DType, std::span<const SymLayout* const>);

}  // namespace relight
