#pragma once

// Averages and maxima over boxes in the last one to three dimensions of a tensor.

#include <cstdint>
#include <vector>

#include "runtime/tensor.h"

namespace relight {

/// The elements that one position pools along one dimension.
struct Extent {
  int64_t first = 0;
  int64_t count = 1;
  int64_t step = 1;
  int64_t divisor = 1;  ///< An average divides by the product of these.
};

/// An extent for each position of the result, along each pooled dimension.
using Extents = std::vector<std::vector<Extent>>;

inline constexpr int64_t most_pooled_dims = 3;

/// The results are contiguous. Integers are divided toward zero.
void pool_averages(const Tensor& result, const Tensor& self, Extents extents);

/// `indices` count through the pooled dimensions, and point at the first maximum or the last NaN.
void pool_maxima(const Tensor& result, const Tensor& indices, const Tensor& self, Extents extents);

}  // namespace relight
