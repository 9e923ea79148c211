#pragma once

// The geometry of a window that slides over an image, in any number of dimensions.

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/shape/dims.h"
#include "runtime/tensor.h"

namespace relight {

/// The dimensions of batches and channels, which come before the spatial ones.
inline constexpr int64_t leading_dims = 2;

Sizes spatial_sizes(const Tensor& tensor);

/// One number may stand for all the spatial dimensions.
template <class Size>
SizesOf<Size> per_dim(const SizesOf<Size>& numbers, int64_t spatial_rank) {
  if (numbers.size() == 1) return SizesOf<Size>(spatial_rank, numbers[0]);
  check(std::ssize(numbers) == spatial_rank,
        "expected one number, or one for each of {} spatial dimensions, but got {}", spatial_rank,
        numbers.size());
  return numbers;
}

/// `dim` counts the spatial dimensions only.
struct Window {
  Window(const Sizes& strides, const Sizes& paddings, const Sizes& dilations, int64_t spatial_rank);

  /// The distance from the first tap of a kernel to its last.
  template <class Size>
  Size reach(int64_t dim, const Size& kernel) const {
    check(kernel > 0, "a kernel must not be empty");
    return checked_mul<Size>(kernel - 1, dilation[dim]);
  }

  template <class Size>
  Size padded(int64_t dim, const Size& image) const {
    return checked_add<Size>(image, checked_mul<int64_t>(padding[dim], 2));
  }

  /// The number of places at which a kernel lies within the padded image.
  template <class Size>
  Size positions(int64_t dim, const Size& image, const Size& kernel) const {
    const Size room = padded(dim, image) - reach(dim, kernel);
    check(room > 0, "a kernel of size {} does not fit a padded input of size {}", hint(kernel),
          hint(padded(dim, image)));
    return ceil_div<Size>(room, stride[dim]);
  }

  Sizes stride;
  Sizes padding;
  Sizes dilation;
};

/// Consecutive positions of a window, and where each tap of its kernel meets the image there. What
/// no segment covers is padding.
struct Tile {
  /// The patches of this many positions stay in the cache.
  static constexpr int64_t most_positions = 192;

  struct Segment {
    int64_t tap;
    int64_t position;  ///< The first position, counted from the tile's first.
    int64_t length;
    int64_t offset;  ///< The offset within a channel of the image.
  };

  Tile(const Window& window, const Layout& image, const Sizes& kernel, const Sizes& positions,
       int64_t number);

  int64_t first;
  int64_t count;
  int64_t step;  ///< The distance between the offsets along a segment.
  std::vector<Segment> segments;
};

/// `to[index * to_step] += factor * from[index * from_step]`.
template <class T>
void add_scaled(T* __restrict to, int64_t to_step, const T* __restrict from, int64_t from_step,
                T factor, int64_t count) {
  if (to_step == 1 && from_step == 1) {
    for (int64_t index = 0; index < count; ++index) to[index] += factor * from[index];
  } else {
    for (int64_t index = 0; index < count; ++index)
      to[index * to_step] += factor * from[index * from_step];
  }
}

/// Whether the dtype is an integer or a real float.
constexpr bool is_real_number(DType dtype) {
  return is_floating(dtype) || category(dtype) == Category::integer;
}

template <class Size>
void check_convolvable(const LayoutOf<Size>& input, const LayoutOf<Size>& weight) {
  check(weight.rank() > leading_dims && input.rank() == weight.rank(),
        "cannot convolve an input of rank {} with a weight of rank {}", input.rank(),
        weight.rank());
  check_same_dtype(input, weight);
  check(is_real_number(input.dtype), "tensors of {} cannot be convolved", dtype_name(input.dtype));
}

template <class Size>
void check_bias(const LayoutOf<Size>& input, const std::optional<LayoutOf<Size>>& bias,
                const Size& filters) {
  if (!bias) return;
  check_same_dtype(input, *bias);
  check(bias->rank() == 1 && bias->sizes[0] == filters, "expected a bias of {} elements",
        hint(filters));
}

/// Where a convolution adds up its products, which begin as the bias: `result` itself, if that has
/// the dtype of products.
Tensor initial_sums(const Tensor& result, const std::optional<Tensor>& bias);

}  // namespace relight
