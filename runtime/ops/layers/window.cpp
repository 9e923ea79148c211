#include "runtime/ops/layers/window.h"

#include <algorithm>

#include "runtime/ops/products/gemm.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// The offset of the image's row that a row of the kernel meets from a row of positions, unless
/// that is padding. Rows are numbered through all the spatial dimensions but the last.
std::optional<int64_t> row_offset(const Window& window, const Layout& image, const Sizes& kernel,
                                  const Sizes& positions, int64_t kernel_row, int64_t row) {
  int64_t offset = 0;
  for (int64_t dim = std::ssize(kernel) - 2; dim >= 0; --dim) {
    const int64_t coordinate = row % positions[dim] * window.stride[dim] - window.padding[dim] +
                               kernel_row % kernel[dim] * window.dilation[dim];
    if (coordinate < 0 || coordinate >= image.sizes[leading_dims + dim]) return std::nullopt;
    offset += coordinate * image.strides[leading_dims + dim];
    row /= positions[dim];
    kernel_row /= kernel[dim];
  }
  return offset;
}

}  // namespace

Sizes spatial_sizes(const Tensor& tensor) {
  return {tensor.sizes().begin() + leading_dims, tensor.sizes().end()};
}

Window::Window(const Sizes& strides, const Sizes& paddings, const Sizes& dilations,
               int64_t spatial_rank)
    : stride(per_dim(strides, spatial_rank)),
      padding(per_dim(paddings, spatial_rank)),
      dilation(per_dim(dilations, spatial_rank)) {
  for (int64_t dim = 0; dim < spatial_rank; ++dim) {
    check(stride[dim] > 0 && dilation[dim] > 0 && padding[dim] >= 0,
          "stride and dilation must be positive, and padding not negative");
  }
}

Tile::Tile(const Window& window, const Layout& image, const Sizes& kernel, const Sizes& positions,
           int64_t number)
    : first(number * most_positions),
      count(std::min(most_positions, element_count(positions) - first)),
      step(wrapping_mul(window.stride.back(), image.strides.back())) {
  const int64_t width = positions.back();
  const int64_t stride = window.stride.back();
  const int64_t kernel_rows = element_count(kernel) / kernel.back();
  for (int64_t row = first / width; row * width < first + count; ++row) {
    const int64_t row_start = row * width - first;
    for (int64_t kernel_row = 0; kernel_row < kernel_rows; ++kernel_row) {
      const auto offset = row_offset(window, image, kernel, positions, kernel_row, row);
      for (int64_t column = 0; offset && column < kernel.back(); ++column) {
        const int64_t origin = column * window.dilation.back() - window.padding.back();
        const int64_t begin = std::max({int64_t{0}, -row_start, ceil_div(-origin, stride)});
        const int64_t end =
            std::min({width, count - row_start, ceil_div(image.sizes.back() - origin, stride)});
        if (begin >= end) continue;
        segments.push_back({.tap = kernel_row * kernel.back() + column,
                            .position = row_start + begin,
                            .length = end - begin,
                            .offset = *offset + (origin + begin * stride) * image.strides.back()});
      }
    }
  }
}

Tensor initial_sums(const Tensor& result, const std::optional<Tensor>& bias) {
  const DType dtype = product_dtype(result.dtype());
  Tensor sums = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  if (bias) {
    Layout per_filter = bias->layout();
    while (per_filter.rank() < result.rank() - 1) per_filter = with_unit_dim(per_filter, 1);
    copy_elements(sums, bias->view(per_filter));
  } else {
    fill_with_number(sums, 0);
  }
  return sums;
}

}  // namespace relight
