// The results that Winograd's convolution would spoil, computed the direct way.
//
// Each of its results mixes all the pixels that its block sees, and relies on those outside its own
// window to cancel. They do so only within their rounding, and a NaN or an infinity never does.

#include "runtime/ops/products/spoiled_results.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/operator/define.h"
#include "runtime/ops/products/families.h"
#include "runtime/ops/products/gemm.h"
#include "runtime/shape/dims.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr int64_t taps = 3;
/// The largest ratio of a block's energy to a pixel's. In an even image it is at most 36, so this
/// allows about 15 times the rounding error of one.
constexpr float most_energy_ratio = 8192;
/// The windows that are copied for one matrix product.
constexpr int64_t windows_at_a_time = 192;

constexpr auto spoiled_layouts = []<class Size>(const LayoutOf<Size>& images,
                                                const LayoutOf<Size>& energies,
                                                const LayoutOf<Size>& weight, int64_t block,
                                                const Size& rows, const Size& columns) {
  check(images.dtype == DType::float32 && images.rank() == 4, "expected float32 images");
  check_same_dtype(images, energies);
  check_same_dtype(images, weight);
  check(energies.sizes == without_dim(images, 1).sizes, "expected an energy for each pixel");
  check(weight.rank() == 4 && weight.sizes[1] == images.sizes[1] && weight.sizes[2] == taps &&
            weight.sizes[3] == taps,
        "expected filters of 3x3 taps for these channels");
  check(block > 0 && rows >= 0 && rows <= images.sizes[2] - (taps - 1) && columns >= 0 &&
            columns <= images.sizes[3] - (taps - 1),
        "the images do not give these results");
  const Size count = checked_mul(checked_mul(images.sizes[0], rows), columns);
  return std::tuple(
      contiguous_layout<Size>(DType::int64, {images.sizes[0], 1, rows, columns}),
      contiguous_layout<Size>(images.dtype, {checked_add<Size>(count, 1), weight.sizes[0]}));
};

struct Energies {
  float total = 0;
  /// Zeros, such as the padding, have no digits to lose.
  float least_nonzero = std::numeric_limits<float>::infinity();
};

/// The energies of the pixels that a square of results sees.
Energies survey(const Matrix<float>& plane, int64_t top, int64_t left, int64_t side) {
  const int64_t bottom = std::min(top + side + taps - 1, plane.rows);
  const int64_t right = std::min(left + side + taps - 1, plane.columns);
  Energies found;
  for (int64_t row = top; row < bottom; ++row) {
    for (int64_t column = left; column < right; ++column) {
      const float energy = plane.at(row, column);
      found.total += energy;
      if (energy != 0) found.least_nonzero = std::min(found.least_nonzero, energy);
    }
  }
  return found;
}

/// Calls `visit(row, column)` for each spoiled one of an image's results. A filter may have zeros
/// at all other taps, so a window is judged by its faintest pixel.
template <class Visit>
void for_each_spoiled(const Matrix<float>& plane, int64_t block, int64_t rows, int64_t columns,
                      const Visit& visit) {
  for (int64_t top = 0; top < rows; top += block) {
    for (int64_t left = 0; left < columns; left += block) {
      const Energies whole = survey(plane, top, left, block);
      if (whole.total == 0) continue;
      const bool is_finite = std::isfinite(whole.total);
      const float enough = whole.total / most_energy_ratio;
      const bool is_even = is_finite && whole.least_nonzero >= enough;
      for (int64_t row = top; row < std::min(top + block, rows); ++row) {
        for (int64_t column = left; column < std::min(left + block, columns); ++column) {
          if (is_even && plane.at(row + 1, column + 1) != 0) continue;
          const Energies window = survey(plane, row, column, 1);
          if (!is_finite || window.total == 0 || window.least_nonzero < enough) visit(row, column);
        }
      }
    }
  }
}

/// Numbers the spoiled results from 1, and returns where in `images` their windows start.
std::vector<int64_t> number_spoiled(const Tensor& numbers, const Tensor& images,
                                    const Tensor& energies, int64_t block) {
  const int64_t rows = numbers.sizes()[2];
  const int64_t columns = numbers.sizes()[3];
  const Sizes& strides = images.strides();
  std::fill_n(numbers.data<int64_t>(), numbers.numel(), 0);
  std::vector<int64_t> corners;
  for (int64_t image = 0; numbers.numel() > 0 && image < images.sizes()[0]; ++image) {
    const Matrix<float> plane = {energies.data<float>() + image * energies.strides()[0],
                                 energies.sizes()[1], energies.sizes()[2], energies.strides()[1],
                                 energies.strides()[2]};
    const int64_t side = std::min(block, std::max(plane.rows, plane.columns));
    for_each_spoiled(plane, side, rows, columns, [&](int64_t row, int64_t column) {
      corners.push_back(image * strides[0] + row * strides[2] + column * strides[3]);
      numbers.data<int64_t>()[(image * rows + row) * columns + column] = std::ssize(corners);
    });
  }
  return corners;
}

/// Copies the window's pixels in the order of a filter's weights.
void copy_window(float* to, const Tensor& images, int64_t corner) {
  const int64_t channels = images.sizes()[1];
  const Sizes& strides = images.strides();
  for (int64_t tap = 0; channels > 0 && tap < taps * taps; ++tap) {
    const float* from =
        images.data<float>() + corner + tap / taps * strides[2] + tap % taps * strides[3];
    for (int64_t channel = 0; channel < channels; ++channel)
      to[channel * taps * taps + tap] = from[channel * strides[1]];
  }
}

/// Gives `results` a row for each window.
void convolve_windows(float* results, const Tensor& images, const Tensor& weight,
                      std::span<const int64_t> corners) {
  const Tensor filters = contiguous(weight);
  const int64_t width = filters.sizes()[0];
  const int64_t depth = filters.sizes()[1] * taps * taps;
  parallel_for(std::ssize(corners), windows_at_a_time, [&](int64_t begin, int64_t end) {
    const Tensor windows = Tensor::empty(DType::float32, {windows_at_a_time, depth});
    for (int64_t first = begin; first < end; first += windows_at_a_time) {
      const int64_t count = std::min(windows_at_a_time, end - first);
      for (int64_t index = 0; index < count; ++index)
        copy_window(windows.data<float>() + index * depth, images, corners[first + index]);
      gemm<float>({results + first * width, count, width, width, 1},
                  {windows.data<float>(), count, depth, depth, 1},
                  {filters.data<float>(), depth, width, 1, depth}, 1, 0);
    }
  });
}

/// `images` are padded, and a pixel's energy is a weighted sum of the squares of its channels. Each
/// result has a number: 0 if it is sound, and otherwise that of its row in `direct`.
Operator convolve_spoiled(bool clears) {
  const auto kernel = [clears](Arguments arguments) {
    const auto [numbers_layout, direct_layout] =
        binding::call_for<int64_t>(spoiled_layouts, arguments);
    const Tensor& images = arguments[0].as_tensor();
    const Tensor numbers = Tensor::empty(numbers_layout);
    const Tensor direct = Tensor::empty(direct_layout);
    const int64_t width = direct.sizes()[1];
    std::fill_n(direct.data<float>(), clears ? direct.numel() : width, 0);
    const std::vector<int64_t> corners =
        number_spoiled(numbers, images, arguments[1].as_tensor(), arguments[3].as_int());
    if (!corners.empty())
      convolve_windows(direct.data<float>() + width, images, arguments[2].as_tensor(), corners);
    return Value::tuple({numbers, direct});
  };
  return opaque(
      "relight::convolve_spoiled(Tensor images, Tensor energies, Tensor weight, int block, SymInt "
      "result_rows, SymInt result_columns) -> (Tensor numbers, Tensor direct)",
      kernel, spoiled_layouts, {.is_product = true});
}

/// Reorders the numbers.
float median_of(std::span<float> numbers) {
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

constexpr auto shares_layout = []<class Size>(const LayoutOf<Size>& filters) {
  check(filters.dtype == DType::float32 && filters.rank() == 4 && element_count(filters.sizes) > 0,
        "expected float32 filters");
  return contiguous_layout<Size>(filters.dtype, {filters.sizes[1]});
};

constexpr auto largest_shares = [](const Tensor& result, const Tensor& filters) {
  std::ranges::transform(channel_shares(filters), result.data<float>(), &ChannelShare::largest);
};

}  // namespace

std::vector<ChannelShare> channel_shares(const Tensor& filters) {
  const Tensor dense = contiguous(filters);
  const int64_t count = dense.sizes()[0];
  const int64_t channels = dense.sizes()[1];
  const int64_t area = dense.sizes()[2] * dense.sizes()[3];
  // Trained networks stay below 20.
  constexpr float most_disagreement = 64;
  constexpr int64_t weights_per_task = 1 << 16;

  std::vector<float> peaks(count * channels);
  std::vector<float> scales(count, std::numeric_limits<float>::min());
  parallel_for(count, weights_per_task / (channels * area), [&](int64_t begin, int64_t end) {
    const float* weight = dense.data<float>() + begin * channels * area;
    for (int64_t filter = begin; filter < end; ++filter) {
      const std::span own = std::span(peaks).subspan(filter * channels, channels);
      for (float& result : own) {
        float peak = 0;
        for (int64_t tap = 0; tap < area; ++tap) peak = std::max(peak, std::abs(*weight++));
        result = std::min(peak, std::numeric_limits<float>::max());
      }
      scales[filter] = std::max(scales[filter], std::ranges::max(own));
    }
  });

  std::vector<float> sorted = scales;
  const float usual_scale = median_of(sorted);
  std::vector<float> largest(channels);
  for (int64_t filter = 0; filter < count; ++filter) {
    const float scale = std::max(scales[filter], usual_scale);
    float* ratios = &peaks[filter * channels];
    for (int64_t channel = 0; channel < channels; ++channel)
      largest[channel] = std::max(largest[channel], ratios[channel] /= scale);
  }
  std::vector<int32_t> near(channels);
  for (int64_t filter = 0; filter < count; ++filter) {
    const float* ratios = &peaks[filter * channels];
    for (int64_t channel = 0; channel < channels; ++channel)
      near[channel] += largest[channel] <= most_disagreement * ratios[channel] ? 1 : 0;
  }
  std::vector<ChannelShare> shares;
  shares.reserve(channels);
  for (int64_t channel = 0; channel < channels; ++channel)
    shares.push_back({largest[channel], near[channel] >= count - count / 2});
  return shares;
}

const Operator& convolve_spoiled_without_clearing() {
  static const Operator op = convolve_spoiled(false);
  return op;
}

void define_spoiled_results(Registry& registry) {
  registry.add(convolve_spoiled(true));
  registry.add(opaque_into("relight::channel_shares(Tensor filters) -> Tensor", shares_layout,
                           largest_shares));
}

}  // namespace relight
