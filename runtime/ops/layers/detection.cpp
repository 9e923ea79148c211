// torchvision's operators on boxes, which are given by their corners: left, top, right, bottom.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/filters.h"
#include "runtime/ops/layers/window.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

template <class T>
struct Corners {
  explicit Corners(const T* numbers)
      : left(numbers[0]), top(numbers[1]), right(numbers[2]), bottom(numbers[3]) {}

  T area() const { return (right - left) * (bottom - top); }

  /// The intersection over the union.
  T overlap(const Corners& other) const {
    const T width = std::max<T>(0, std::min(right, other.right) - std::max(left, other.left));
    const T height = std::max<T>(0, std::min(bottom, other.bottom) - std::max(top, other.top));
    return width * height / (area() + other.area() - width * height);
  }

  T left;
  T top;
  T right;
  T bottom;
};

/// The boxes that overlap no better one that was kept, from the best score down.
template <class T>
std::vector<int64_t> unsuppressed(const Tensor& boxes, const Tensor& scores, double threshold) {
  std::vector<int64_t> order(scores.numel());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [score = scores.data<T>()](int64_t a, int64_t b) {
    return score[a] > score[b] || (std::isnan(score[a]) && !std::isnan(score[b]));
  });
  std::vector<int64_t> kept;
  std::vector<Corners<T>> kept_boxes;
  for (const int64_t index : order) {
    const Corners<T> box(boxes.data<T>() + 4 * index);
    const auto hides = [&](const Corners<T>& better) { return better.overlap(box) > threshold; };
    if (std::ranges::any_of(kept_boxes, hides)) continue;
    kept.push_back(index);
    kept_boxes.push_back(box);
  }
  return kept;
}

constexpr auto suppress_non_maxima = [](const Tensor& boxes, const Tensor& scores,
                                        double threshold) {
  if (scores.rank() != 1 || boxes.sizes() != Sizes{scores.numel(), 4}) {
    fail("nms(): expected N boxes of 4 numbers and N scores, but got sizes {} and {}",
         sizes_text(boxes.sizes()), sizes_text(scores.sizes()));
  }
  check_same_dtype(boxes.layout(), scores.layout());
  check(is_floating(boxes.dtype()), "nms(): expected floats");
  const DType dtype = widened(boxes.dtype());
  std::vector<int64_t> kept;
  visit_widened(dtype, [&]<class T>() {
    kept = unsuppressed<T>(contiguous(converted(boxes, dtype)),
                           contiguous(converted(scores, dtype)), threshold);
  });
  Tensor result = Tensor::empty(DType::int64, {std::ssize(kept)});
  std::ranges::copy(kept, result.data<int64_t>());
  return result;
};

/// The bins along one side of a region. Each has the weights of the image's rows or columns in the
/// mean of its evenly spaced, linearly interpolated samples.
template <class T>
struct Bins {
  static constexpr int64_t most_samples = 1 << 16;

  struct Tap {
    int64_t offset;
    T weight;
  };

  Bins(T start, T length, int64_t count, int64_t sampling_ratio, int64_t size, int64_t stride)
      : taps(count) {
    const T bin_length = length / count;
    const T samples = sampling_ratio > 0 ? sampling_ratio : std::ceil(bin_length);
    check(samples <= most_samples, "roi_align(): a bin would have {} samples on a side", samples);
    for (int64_t bin = 0; bin < count; ++bin) {
      for (int64_t sample = 0; sample < samples; ++sample) {
        const T place = start + bin * bin_length + (sample + T{0.5}) * bin_length / samples;
        const bool is_near_image = place >= -1 && place <= size;
        if (!is_near_image) continue;
        const T inside = std::clamp<T>(place, 0, size - 1);
        const int64_t before = std::min(static_cast<int64_t>(inside), size - 1);
        taps[bin].push_back({before * stride, (1 - (inside - before)) / samples});
        taps[bin].push_back({std::min(before + 1, size - 1) * stride, (inside - before) / samples});
      }
    }
  }

  std::vector<SmallVector<Tap, 4>> taps;
};

/// `region` is the number of an image and the corners of a box.
template <class T>
void align_region(T* to, const Sizes& sizes, const Tensor& input, const T* region, T scale,
                  int64_t sampling_ratio, bool is_aligned) {
  check(region[0] >= 0 && region[0] < input.sizes()[0],
        "roi_align(): there is no image {} in a batch of {}", region[0], input.sizes()[0]);
  const auto bins_along = [&](int64_t dim, T low, T high) {
    const T shift = is_aligned ? 0.5 : 0;
    const T start = low * scale - shift;
    const T length = high * scale - shift - start;
    return Bins<T>(start, is_aligned ? length : std::max<T>(length, 1), sizes[dim], sampling_ratio,
                   input.sizes()[dim], input.strides()[dim]);
  };
  const Corners<T> box(region + 1);
  const Bins<T> rows = bins_along(2, box.top, box.bottom);
  const Bins<T> columns = bins_along(3, box.left, box.right);
  const T* plane = input.data<T>() + static_cast<int64_t>(region[0]) * input.strides()[0];
  for (int64_t channel = 0; channel < sizes[1]; ++channel, plane += input.strides()[1]) {
    for (const auto& row_taps : rows.taps) {
      for (const auto& column_taps : columns.taps) {
        T sum = 0;
        for (const auto& row : row_taps) {
          for (const auto& column : column_taps)
            sum += row.weight * column.weight * plane[row.offset + column.offset];
        }
        *to++ = sum;
      }
    }
  }
}

constexpr int64_t numbers_per_region = 5;

constexpr auto regions_layout = []<class Size>(const LayoutOf<Size>& input,
                                               const LayoutOf<Size>& rois, Ignored,
                                               const Size& height, const Size& width) {
  check(input.rank() == 4 && is_floating(input.dtype) && input.sizes[2] > 0 && input.sizes[3] > 0,
        "roi_align(): expected a batch of images of floats");
  check(rois.rank() == 2 && rois.sizes[1] == numbers_per_region,
        "roi_align(): rois must have the size [K, 5]");
  check_same_dtype(input, rois);
  return contiguous_layout<Size>(input.dtype, {rois.sizes[0], input.sizes[1], height, width});
};

constexpr auto align_regions = [](const Tensor& result, const Tensor& input, const Tensor& rois,
                                  double scale, Ignored, Ignored, int64_t sampling_ratio,
                                  bool aligned) {
  if (result.numel() == 0) return;
  const DType dtype = widened(input.dtype());
  const Tensor wide = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  const Tensor images = converted(input, dtype);
  const Tensor regions = contiguous(converted(rois, dtype));
  const int64_t count = result.sizes()[0];
  visit_widened(dtype, [&]<class T>() {
    parallel_for(count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        align_region<T>(wide.data<T>() + index * (wide.numel() / count), wide.sizes(), images,
                        regions.data<T>() + index * numbers_per_region, scale, sampling_ratio,
                        aligned);
      }
    });
  });
  if (!wide.is(result)) copy_elements(result, wide);
};

}  // namespace

void define_detection(Registry& registry) {
  registry.add(opaque("torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
                      suppress_non_maxima));
  registry.add(
      opaque_into("torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt "
                  "pooled_height, SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
                  regions_layout, align_regions, {.checks_elements = true}));
}

}  // namespace relight
