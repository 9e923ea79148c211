// torchvision's pools over regions of interest. A region is the number of an image, and the left,
// top, right and bottom of a box. A *position-sensitive* pool reads each bin from a channel of its
// own.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/filters.h"
#include "runtime/ops/layers/window.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t numbers_per_region = 5;

template <class T>
struct Region {
  /// The box's edges along dimension 2 or 3, in the image's pixels.
  T low(int64_t dim) const { return numbers[4 - dim] * scale; }
  T high(int64_t dim) const { return numbers[6 - dim] * scale; }

  /// Calls `pool(plane, row, column)` for each result in turn.
  template <class Pool>
  void fill(bool is_position_sensitive, const Pool& pool) const {
    const T* image = input.data<T>() + static_cast<int64_t>(numbers[0]) * input.strides()[0];
    for (int64_t index = 0; index < sizes[1] * sizes[2] * sizes[3]; ++index) {
      const int64_t channel = is_position_sensitive ? index : index / (sizes[2] * sizes[3]);
      results[index] =
          pool(image + channel * input.strides()[1], index / sizes[3] % sizes[2], index % sizes[3]);
    }
  }

  const Tensor& input;
  const T* numbers;
  T scale;
  /// Those of all the results, of which this region has the ones at `results`.
  const Sizes& sizes;
  T* results;
  /// The index of the first of those among all.
  int64_t first;
};

template <class Pool>
void for_each_region(const Tensor& result, const Tensor& input, const Tensor& rois, double scale,
                     const Pool& pool) {
  if (result.numel() == 0) return;
  const DType dtype = widened(input.dtype());
  const Tensor wide = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  const Tensor images = converted(input, dtype);
  const Tensor regions = contiguous(converted(rois, dtype));
  const int64_t count = result.sizes()[0];
  visit_widened(dtype, [&]<class T>() {
    parallel_for(count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const T* numbers = regions.data<T>() + index * numbers_per_region;
        check(numbers[0] >= 0 && numbers[0] < input.sizes()[0],
              "there is no image {} in a batch of {}", numbers[0], input.sizes()[0]);
        const int64_t first = index * (wide.numel() / count);
        pool(Region<T>{images, numbers, static_cast<T>(scale), wide.sizes(), wide.data<T>() + first,
                       first});
      }
    });
  });
  if (!wide.is(result)) copy_elements(result, wide);
}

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

template <class T>
void align(const Region<T>& region, int64_t sampling_ratio, bool is_aligned,
           bool is_position_sensitive) {
  const auto bins_along = [&](int64_t dim) {
    const T shift = is_aligned ? 0.5 : 0;
    const T start = region.low(dim) - shift;
    const T length = region.high(dim) - shift - start;
    return Bins<T>(start, is_aligned ? length : std::max<T>(length, 1), region.sizes[dim],
                   sampling_ratio, region.input.sizes()[dim], region.input.strides()[dim]);
  };
  const Bins<T> rows = bins_along(2);
  const Bins<T> columns = bins_along(3);
  region.fill(is_position_sensitive, [&](const T* plane, int64_t row, int64_t column) {
    T sum = 0;
    for (const auto& vertical : rows.taps[row]) {
      for (const auto& horizontal : columns.taps[column])
        sum += vertical.weight * horizontal.weight * plane[vertical.offset + horizontal.offset];
    }
    return sum;
  });
}

/// The whole pixels that a bin covers, from the first up to the second. torchvision's
/// position-sensitive pool takes one pixel less of the box, and of the image.
template <class T>
std::pair<int64_t, int64_t> pixels_of(const Region<T>& region, int64_t dim, int64_t bin,
                                      bool is_position_sensitive) {
  const T less = is_position_sensitive ? 1 : 0;
  const T start = std::round(region.low(dim));
  const T length =
      std::max<T>(std::round(region.high(dim)) - start + 1 - less, 1) / region.sizes[dim];
  const auto inside = [&](T place) {
    return static_cast<int64_t>(
        std::fmin(std::fmax(start + place, 0), region.input.sizes()[dim] - less));
  };
  return {inside(std::floor(bin * length)), inside(std::ceil((bin + 1) * length))};
}

/// Calls `take(element, place in the plane)` for each pixel of a bin, and gives their number.
template <class T, class Take>
int64_t for_each_pixel(const Region<T>& region, const T* plane, int64_t row, int64_t column,
                       bool is_position_sensitive, const Take& take) {
  const auto [top, bottom] = pixels_of(region, 2, row, is_position_sensitive);
  const auto [left, right] = pixels_of(region, 3, column, is_position_sensitive);
  const Sizes& strides = region.input.strides();
  for (int64_t y = top; y < bottom; ++y) {
    for (int64_t x = left; x < right; ++x)
      take(plane[y * strides[2] + x * strides[3]], y * region.input.sizes()[3] + x);
  }
  return std::max<int64_t>(bottom - top, 0) * std::max<int64_t>(right - left, 0);
}

template <class T>
void pool_maxima(const Region<T>& region, int32_t* places) {
  region.fill(false, [&](const T* plane, int64_t row, int64_t column) {
    T largest = -FLT_MAX;
    int32_t& best = *places++ = -1;
    const int64_t count =
        for_each_pixel(region, plane, row, column, false, [&](T element, int64_t place) {
          if (element > largest)
            std::tie(largest, best) = std::pair(element, static_cast<int32_t>(place));
        });
    return count > 0 ? largest : 0;
  });
}

template <class T>
void pool_means(const Region<T>& region) {
  region.fill(true, [&](const T* plane, int64_t row, int64_t column) {
    T sum = 0;
    const int64_t count = for_each_pixel(region, plane, row, column, true,
                                         [&](T element, int64_t) { sum += element; });
    return count > 0 ? sum / count : 0;
  });
}

constexpr auto pooled_layout(bool is_position_sensitive) {
  return [=]<class Size>(const LayoutOf<Size>& input, const LayoutOf<Size>& rois, Ignored,
                         const Size& height, const Size& width) {
    check(input.rank() == 4 && is_floating(input.dtype) && input.sizes[2] > 0 && input.sizes[3] > 0,
          "regions are pooled from a batch of images of floats");
    check(rois.rank() == 2 && rois.sizes[1] == numbers_per_region,
          "rois must have the size [K, 5]");
    check_same_dtype(input, rois);
    Size channels = input.sizes[1];
    if (is_position_sensitive) {
      check(height > 0 && width > 0 && floor_mod(channels, height * width) == 0,
            "the channels must be a multiple of the pooled height times the pooled width");
      channels = floor_div(channels, height * width);
    }
    return contiguous_layout<Size>(input.dtype, {rois.sizes[0], channels, height, width});
  };
}

constexpr auto maxima_layouts = []<class Size>(const LayoutOf<Size>& input,
                                               const LayoutOf<Size>& rois, Ignored scale,
                                               const Size& height, const Size& width) {
  const LayoutOf<Size> maxima = pooled_layout(false)(input, rois, scale, height, width);
  return std::tuple(maxima, contiguous_layout(DType::int32, maxima.sizes));
};

constexpr auto roi_pool = [](const Tensor& input, const Tensor& rois, double scale, int64_t height,
                             int64_t width) {
  const auto [maxima_layout, places_layout] =
      maxima_layouts(input.layout(), rois.layout(), {}, height, width);
  const Tensor maxima = Tensor::empty(maxima_layout);
  const Tensor places = Tensor::empty(places_layout);
  for_each_region(maxima, input, rois, scale, [&](const auto& region) {
    pool_maxima(region, places.data<int32_t>() + region.first);
  });
  return std::tuple(maxima, places);
};

}  // namespace

void define_regions(Registry& registry) {
  constexpr Traits checks = {.checks_elements = true};
  const auto schema = [](std::string_view name, std::string_view more, std::string_view results) {
    return fmt::format(
        "{}(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt "
        "pooled_width{}) -> {}",
        name, more, results);
  };
  registry.add(opaque_into(
      schema("torchvision::roi_align", ", int sampling_ratio, bool aligned", "Tensor"),
      pooled_layout(false),
      [](const Tensor& result, const Tensor& input, const Tensor& rois, double scale, Ignored,
         Ignored, int64_t samples, bool is_aligned) {
        for_each_region(result, input, rois, scale,
                        [&](const auto& region) { align(region, samples, is_aligned, false); });
      },
      checks));
  registry.add(opaque(schema("torchvision::roi_pool", "", "(Tensor, Tensor)"), roi_pool,
                      maxima_layouts, checks));

  // Without a number of samples, this pools whole pixels.
  registry.add(opaque_into(
      schema("relight::pool_by_position", ", int? sampling_ratio", "Tensor"), pooled_layout(true),
      [](const Tensor& result, const Tensor& input, const Tensor& rois, double scale, Ignored,
         Ignored, std::optional<int64_t> samples) {
        for_each_region(result, input, rois, scale, [&](const auto& region) {
          samples ? align(region, *samples, true, true) : pool_means(region);
        });
      },
      checks));
  for (const auto& [name, more, samples] :
       {std::tuple{"torchvision::ps_roi_pool", "", "None"},
        {"torchvision::ps_roi_align", ", int sampling_ratio", "sampling_ratio"}}) {
    registry.add(composite(schema(name, more, "(Tensor, Tensor)"), fmt::format(R"(
        pooled = ops.relight.pool_by_position(input, rois, spatial_scale, pooled_height, pooled_width, {})
        channels = torch.arange(input.size(1), dtype=torch.int32).view(pooled.size()[1:])
        return pooled, channels.expand_as(pooled).contiguous()
    )",
                                                                               samples)));
  }
}

}  // namespace relight
