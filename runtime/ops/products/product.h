#pragma once

#include <algorithm>

#include "runtime/value.h"

namespace relight {

/// The sizes before the last two.
template <class Size>
SizesOf<Size> batch_sizes(const LayoutOf<Size>& layout) {
  return {layout.sizes.begin(), layout.sizes.end() - std::min<int64_t>(layout.rank(), 2)};
}

/// `result = beta * addend + alpha * (left @ right)`, with operands that `matmul` accepts and a
/// contiguous result that is not empty.
struct Product {
  const Tensor& result;
  const Tensor& left;
  const Tensor& right;
  const Tensor* addend = nullptr;
  Value beta = 1;
  Value alpha = 1;
  /// `right` is a vector or a matrix, and stands for its transpose.
  bool is_right_transposed = false;
  /// Whether an `alpha` of 0 leaves the product out, so that not even a NaN in it shows.
  bool zero_alpha_skips = true;
};

/// Computes a product of floats through cuBLAS.
void multiply_on_gpu(const Product& product);

}  // namespace relight
