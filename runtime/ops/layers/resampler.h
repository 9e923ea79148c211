#pragma once

// Resizes the last dimensions of a tensor, one after another.

#include <cstdint>
#include <span>

#include "runtime/tensor.h"

namespace relight {

/// The smooth filters are antialiased: they widen as an image shrinks.
enum class Filter : uint8_t {
  nearest,
  nearest_exact,
  linear,
  cubic,
  smooth_linear,
  smooth_cubic,
  smooth_lanczos
};

constexpr bool only_picks(Filter filter) {
  return filter == Filter::nearest || filter == Filter::nearest_exact;
}

/// Fills the contiguous `result`, which is not empty. `scales` has a number for each resized
/// dimension: a positive one replaces the ratio of the sizes. Unless the filter only picks, the
/// elements are floats or uint8.
void resample(const Tensor& result, const Tensor& input, Filter filter, bool align_corners,
              std::span<const double> scales);

/// How many samples each result blends, for a filter that is not smooth.
constexpr int64_t tap_count(Filter filter) {
  return only_picks(filter) ? 1 : filter == Filter::linear ? 2 : 4;
}

/// How an image is resized.
struct Resizing {
  Filter filter;
  /// The sizes of the resized dimensions, before and after.
  Sizes from;
  Sizes to;
  bool aligns_corners;
  std::span<const double> scales;
  DType dtype;
};

/// Fills two matrices that have a row for each tap, and a column for each position along one of the
/// resized dimensions: the samples that `resample` blends there, and their weights.
void find_taps(const Tensor& samples, const Tensor& weights, const Resizing& resizing, size_t dim);

}  // namespace relight
