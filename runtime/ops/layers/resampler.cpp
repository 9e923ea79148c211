#include "runtime/ops/layers/resampler.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "runtime/ops/indexing/lookup.h"
#include "runtime/ops/layers/filters.h"
#include "runtime/ops/layers/window.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t elements_per_thread = 1 << 15;

/// One dimension before and after resizing. Coordinates are rounded to `T` as PyTorch rounds them,
/// since that decides which sample is the nearest.
template <class T>
struct Axis {
  Axis(int64_t input_size, int64_t output_size, bool aligns_corners, double scale)
      : from(input_size), to(output_size), is_aligned(aligns_corners) {
    if (is_aligned) {
      ratio = to > 1 ? static_cast<T>(from - 1) / (to - 1) : 0;
    } else {
      ratio = scale > 0 ? static_cast<T>(1 / scale) : static_cast<T>(from) / to;
    }
    ratio = std::min<T>(ratio, 0x1p62);
  }

  /// A position's coordinate in the input, whose samples lie at the integers.
  T coordinate(int64_t position) const {
    return is_aligned ? ratio * position : std::fma(ratio, position + T{0.5}, T{-0.5});
  }

  /// The last sample that is not after a coordinate, or else the first.
  int64_t sample_at(T place) const {
    return place >= static_cast<T>(from)
               ? from - 1
               : std::min(static_cast<int64_t>(std::max<T>(place, 0)), from - 1);
  }

  int64_t from;
  int64_t to;
  bool is_aligned;
  T ratio;
};

/// The weights of consecutive samples.
template <class T>
struct Blend {
  int64_t first;
  SmallVector<T, 4> weights;
};

template <class T>
Blend<T> linear_blend(const Axis<T>& axis, int64_t position) {
  if (axis.from == axis.to) return {position, {1}};
  const T place = std::max<T>(axis.coordinate(position), 0);
  const int64_t first = axis.sample_at(place);
  if (first == axis.from - 1) return {first, {1}};
  return {first, {1 - (place - first), place - first}};
}

template <class T>
Blend<T> cubic_blend(const Axis<T>& axis, int64_t position) {
  const T place = axis.coordinate(position);
  const int64_t before = place < 0 ? -1 : axis.sample_at(place);
  Blend<T> blend = {.first = std::max<int64_t>(before - 1, 0)};
  blend.weights.resize(std::min(before + 3, axis.from) - blend.first);
  // The samples at the ends stand in for those beyond.
  for (int64_t sample = before - 1;
       const T weight : cubic_weights(std::min<T>(place - before, 1))) {
    blend.weights[std::clamp<int64_t>(sample++, 0, axis.from - 1) - blend.first] += weight;
  }
  return blend;
}

template <class T>
T sinc(T x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi_v<T> * x) / (std::numbers::pi_v<T> * x);
}

/// `shape` gives the weight at a distance, and is zero beyond `radius`.
template <class T, class Shape>
Blend<T> smooth_blend(const Axis<T>& axis, int64_t position, T radius, const Shape& shape) {
  if (axis.from == axis.to) return {position, {1}};
  const T stretch = std::max<T>(axis.ratio, 1);
  const T center = axis.ratio * (position + T{0.5});
  Blend<T> blend = {.first = axis.sample_at(center - radius * stretch + T{0.5})};
  const int64_t last = axis.sample_at(center + radius * stretch - T{0.5});
  T total = 0;
  for (int64_t sample = blend.first; sample <= last; ++sample) {
    const T distance = std::abs(sample - center + T{0.5}) / stretch;
    total += blend.weights.emplace_back(distance < radius ? shape(distance) : 0);
  }
  for (T& weight : blend.weights) weight = total == 0 ? weight : weight / total;
  return blend;
}

template <class T>
Blend<T> blend_at(Filter filter, const Axis<T>& axis, int64_t position) {
  switch (filter) {
    case Filter::linear:
      return linear_blend(axis, position);
    case Filter::cubic:
      return cubic_blend(axis, position);
    case Filter::smooth_linear:
      return smooth_blend<T>(axis, position, 1, [](T x) { return 1 - x; });
    case Filter::smooth_cubic:
      return smooth_blend<T>(axis, position, 2, [](T x) { return cubic_weight<T>(x, -0.5); });
    default:
      return smooth_blend<T>(axis, position, 3, [](T x) { return sinc(x) * sinc(x / 3); });
  }
}

/// Bytes are blended in 16-bit fixed point, with as many bits of fraction as the weights allow.
void round_to_fixed_point(std::vector<Blend<double>>& blends) {
  double largest = 0;
  for (const Blend<double>& blend : blends) {
    for (const double weight : blend.weights) largest = std::max(largest, weight);
  }
  double unit = 1;
  while (unit < 0x1p22 && std::round(largest * unit * 2) < 0x1p15) unit *= 2;
  for (Blend<double>& blend : blends) {
    for (double& weight : blend.weights) weight = std::round(weight * unit) / unit;
  }
}

/// `result` and `input` are contiguous.
template <class T>
void blend_along(const Tensor& result, const Tensor& input, int64_t dim,
                 const std::vector<Blend<T>>& blends) {
  const int64_t inner = element_count(Sizes(input.sizes().begin() + dim + 1, input.sizes().end()));
  const int64_t input_block = input.sizes()[dim] * inner;
  const int64_t result_block = std::ssize(blends) * inner;
  parallel_for(result.numel() / result_block, elements_per_thread / result_block + 1,
               [&](int64_t begin, int64_t end) {
                 T* to = result.data<T>() + begin * result_block;
                 for (int64_t block = begin; block < end; ++block) {
                   const T* samples = input.data<T>() + block * input_block;
                   std::fill_n(to, result_block, 0);
                   for (const Blend<T>& blend : blends) {
                     const T* from = samples + blend.first * inner;
                     if (inner == 1) {
                       *to = std::inner_product(blend.weights.begin(), blend.weights.end(), from,
                                                T{0});
                     } else {
                       for (size_t tap = 0; tap < blend.weights.size(); ++tap)
                         add_scaled(to, 1, from + tap * inner, 1, blend.weights[tap], inner);
                     }
                     to += inner;
                   }
                 }
               });
}

template <class T>
void interpolate(const Tensor& result, const Tensor& input, Filter filter, bool align_corners,
                 std::span<const double> scales) {
  constexpr DType dtype = std::is_same_v<T, float> ? DType::float32 : DType::float64;
  const bool has_bytes = input.dtype() == DType::uint8;
  const int64_t first = input.rank() - std::ssize(scales);
  Tensor image = contiguous(converted(input, dtype));
  for (int64_t dim = input.rank() - 1; dim >= first; --dim) {
    const Axis<T> axis(input.sizes()[dim], result.sizes()[dim], align_corners, scales[dim - first]);
    if (has_bytes && axis.from == axis.to) continue;
    Sizes sizes = image.sizes();
    sizes[dim] = axis.to;
    const Tensor next =
        dim == first && dtype == result.dtype() ? result : Tensor::empty(dtype, sizes);
    std::vector<Blend<T>> blends(axis.to);
    for (int64_t position = 0; position < axis.to; ++position)
      blends[position] = blend_at(filter, axis, position);
    if constexpr (dtype == DType::float64) {
      if (has_bytes) round_to_fixed_point(blends);
    }
    blend_along(next, image, dim, blends);
    if (has_bytes) {
      for (T& element : std::span(next.data<T>(), next.numel()))
        element = std::clamp<T>(std::floor(element + T{0.5}), 0, 255);
    }
    image = next;
  }
  if (!image.is(result)) copy_elements(result, image);
}

/// The sample that each position along a dimension takes.
std::vector<int64_t> nearest_samples(const Resizing& resizing, size_t dim) {
  // PyTorch has another kernel for small images, which picks slightly differently.
  const bool is_small_image = resizing.to.size() == 2 && resizing.to[0] <= 128 - resizing.to[1];
  const int64_t from = resizing.from[dim];
  const int64_t to = resizing.to[dim];
  const bool is_exact = resizing.filter == Filter::nearest_exact;
  const bool ignores_scale = is_small_image && !is_exact && (to == from || to - from == from);
  std::vector<int64_t> samples(to);
  visit_widened(is_small_image ? DType::float32 : resizing.dtype, [&]<class T>() {
    const Axis<T> axis(from, to, false, ignores_scale ? 0 : resizing.scales[dim]);
    for (int64_t position = 0; position < to; ++position) {
      const float place = axis.ratio * (position + (is_exact ? 0.5 : 0));
      samples[position] = axis.sample_at(place);
    }
  });
  return samples;
}

void pick_nearest(const Tensor& result, const Tensor& input, Filter filter,
                  std::span<const double> scales) {
  const Resizing resizing = {filter, spatial_sizes(input), spatial_sizes(result), false,
                             scales, input.dtype()};
  Lookup lookup;
  lookup.add_dims(input.layout(), 0, leading_dims);
  for (size_t dim = 0; dim < scales.size(); ++dim) {
    std::vector<int64_t> offsets = nearest_samples(resizing, dim);
    for (int64_t& offset : offsets) offset *= input.strides()[leading_dims + dim];
    lookup.add_table(std::move(offsets));
  }
  lookup.gather(result, input);
}

/// A blend with too few weights splits its last. A weight of 0 would make an infinity a NaN.
template <class T>
void spell_out_blends(const Tensor& samples, const Tensor& weights, const Axis<T>& axis,
                      Filter filter) {
  const int64_t taps = tap_count(filter);
  for (int64_t position = 0; position < axis.to; ++position) {
    Blend<T> blend = blend_at(filter, axis, position);
    const int64_t last = std::ssize(blend.weights) - 1;
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (tap >= last && tap + 1 < taps) blend.weights.back() /= 2;
      samples.data<int64_t>()[tap * axis.to + position] = blend.first + std::min(tap, last);
      weights.data<T>()[tap * axis.to + position] = blend.weights[std::min(tap, last)];
    }
  }
}

}  // namespace

void resample(const Tensor& result, const Tensor& input, Filter filter, bool align_corners,
              std::span<const double> scales) {
  if (only_picks(filter)) return pick_nearest(result, input, filter, scales);
  visit_widened(input.dtype() == DType::uint8 ? DType::float64 : input.dtype(),
                [&]<class T>() { interpolate<T>(result, input, filter, align_corners, scales); });
}

void find_taps(const Tensor& samples, const Tensor& weights, const Resizing& resizing, size_t dim) {
  if (only_picks(resizing.filter)) {
    std::ranges::copy(nearest_samples(resizing, dim), samples.data<int64_t>());
    return fill_with_number(weights, 1);
  }
  visit_widened(weights.dtype(), [&]<class T>() {
    const Axis<T> axis(resizing.from[dim], resizing.to[dim], resizing.aligns_corners,
                       resizing.scales[dim]);
    spell_out_blends(samples, weights, axis, resizing.filter);
  });
}

}  // namespace relight
