// Pooling over sliding windows, and over adaptive or fractional ones, which follow from the sizes.

#include <algorithm>
#include <cmath>
#include <tuple>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/filters.h"
#include "runtime/ops/layers/pooling_kernels.h"
#include "runtime/ops/layers/window.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// One number for each of the `dims` last dimensions of an image, or of a batch of them.
constexpr auto per_spatial_dim = []<class Size>(const LayoutOf<Size>& self,
                                                const SizesOf<Size>& numbers, int64_t dims) {
  check(dims > 0 && (dims == self.rank() - 1 || dims == self.rank() - 2),
        "expected channels and {} spatial dimensions, with or without a batch, but got a tensor of "
        "rank {}",
        dims, self.rank());
  return per_dim(numbers, dims);
};

/// Gives the first of the pooled dimensions.
template <class Size>
int64_t check_poolable(const LayoutOf<Size>& self, int64_t dims) {
  check(dims > 0 && dims <= std::min(most_pooled_dims, self.rank()),
        "cannot pool {} dimensions of a tensor of rank {}", dims, self.rank());
  check(is_real_number(self.dtype), "tensors of {} cannot be pooled", dtype_name(self.dtype));
  for (int64_t dim = self.rank() - dims; dim < self.rank(); ++dim) {
    check(self.sizes[dim] > 0, "an empty dimension cannot be pooled");
  }
  return self.rank() - dims;
}

struct SlidingPool {
  SlidingPool(const Sizes& kernel_size, const Sizes& stride, const Sizes& padding,
              const Sizes& dilation, bool ceil_mode)
      : kernel(kernel_size),
        window(stride.empty() ? kernel_size : stride, padding, dilation, std::ssize(kernel_size)),
        may_overhang(ceil_mode) {}

  template <class Size>
  LayoutOf<Size> layout(const LayoutOf<Size>& self) const {
    const int64_t first = check_poolable(self, std::ssize(kernel));
    SizesOf<Size> sizes = self.sizes;
    for (int64_t dim = 0; dim < std::ssize(kernel); ++dim) {
      const int64_t padding = window.padding[dim];
      const int64_t reach = window.reach(dim, kernel[dim]);
      check(padding <= kernel[dim] / 2, "pad should be at most half of the kernel size");
      // The last window may overhang by less than a stride, but not start in the padding.
      const int64_t overhang = may_overhang ? std::min(window.stride[dim] - 1, reach - padding) : 0;
      Size& size = sizes[first + dim];
      size = window.positions<Size>(dim, checked_add<Size>(size, overhang), kernel[dim]);
    }
    return contiguous_layout(self.dtype, std::move(sizes));
  }

  Extents extents(const Tensor& result, const Tensor& self, bool counts_padding) const {
    Extents all(kernel.size());
    for (int64_t dim = 0; dim < std::ssize(kernel); ++dim) {
      const int64_t own_dim = self.rank() - std::ssize(kernel) + dim;
      const int64_t size = self.sizes()[own_dim];
      const int64_t step = window.dilation[dim];
      for (int64_t position = 0; position < result.sizes()[own_dim]; ++position) {
        const int64_t start = position * window.stride[dim] - window.padding[dim];
        const int64_t skipped = std::max<int64_t>(ceil_div(-start, step), 0);
        const int64_t count = std::min(kernel[dim], ceil_div(size - start, step)) - skipped;
        const int64_t padded_count = std::min(kernel[dim], size + window.padding[dim] - start);
        all[dim].push_back(
            {start + skipped * step, count, step, counts_padding ? padded_count : count});
      }
    }
    return all;
  }

  Sizes kernel;
  Window window;
  bool may_overhang;
};

constexpr auto adaptive_layout = []<class Size>(const LayoutOf<Size>& self,
                                                const SizesOf<Size>& output_size) {
  SizesOf<Size> sizes = self.sizes;
  std::copy(output_size.begin(), output_size.end(),
            sizes.begin() + check_poolable(self, std::ssize(output_size)));
  check(is_floating(self.dtype), "adaptive pooling takes floats, not {}", dtype_name(self.dtype));
  return contiguous_layout(self.dtype, std::move(sizes));
};

Extents adaptive_extents(const Tensor& self, const Sizes& output_size) {
  Extents all;
  for (int64_t dim = self.rank() - std::ssize(output_size); const int64_t positions : output_size) {
    const int64_t size = self.sizes()[dim++];
    std::vector<Extent>& extents = all.emplace_back();
    for (int64_t position = 0; position < positions; ++position) {
      const int64_t first = position * size / positions;
      const int64_t count = ceil_div((position + 1) * size, positions) - first;
      extents.push_back({.first = first, .count = count, .divisor = count});
    }
  }
  return all;
}

template <class Size>
std::tuple<LayoutOf<Size>, LayoutOf<Size>> with_indices(const LayoutOf<Size>& values) {
  return {values, contiguous_layout(DType::int64, values.sizes)};
}

/// `find_extents` takes the result, unless that is empty.
template <class FindExtents>
std::tuple<Tensor, Tensor> maxima(const Layout& layout, const Tensor& self,
                                  const FindExtents& find_extents) {
  const Tensor values = Tensor::empty(layout);
  const Tensor indices = Tensor::empty(DType::int64, layout.sizes);
  if (values.numel() != 0) pool_maxima(values, indices, self, find_extents(values));
  return {values, indices};
}

void define_sliding_kernels(Registry& registry) {
  constexpr auto maxima_layouts =
      []<class Size>(const LayoutOf<Size>& self, const Sizes& kernel_size, const Sizes& stride,
                     const Sizes& padding, const Sizes& dilation, bool ceil_mode) {
        return with_indices(
            SlidingPool(kernel_size, stride, padding, dilation, ceil_mode).layout(self));
      };
  constexpr auto find_maxima = [](const Tensor& self, const Sizes& kernel_size, const Sizes& stride,
                                  const Sizes& padding, const Sizes& dilation, bool ceil_mode) {
    const SlidingPool pool(kernel_size, stride, padding, dilation, ceil_mode);
    return maxima(pool.layout(self.layout()), self,
                  [&](const Tensor& result) { return pool.extents(result, self, false); });
  };
  registry.add(
      opaque("relight::window_maxima(Tensor self, int[] kernel_size, int[] stride, int[] padding, "
             "int[] dilation, bool ceil_mode) -> (Tensor, Tensor)",
             find_maxima, maxima_layouts));

  constexpr auto averages_layout = []<class Size>(const LayoutOf<Size>& self,
                                                  const Sizes& kernel_size, const Sizes& stride,
                                                  const Sizes& padding, bool ceil_mode, Ignored,
                                                  std::optional<int64_t> divisor) {
    check(divisor != 0, "divisor must be not zero");
    return SlidingPool(kernel_size, stride, padding, {1}, ceil_mode).layout(self);
  };
  constexpr auto average = [](const Tensor& result, const Tensor& self, const Sizes& kernel_size,
                              const Sizes& stride, const Sizes& padding, bool ceil_mode,
                              bool counts_padding, std::optional<int64_t> divisor) {
    if (result.numel() == 0) return;
    Extents extents = SlidingPool(kernel_size, stride, padding, {1}, ceil_mode)
                          .extents(result, self, counts_padding);
    for (size_t dim = 0; divisor && dim < extents.size(); ++dim) {
      for (Extent& extent : extents[dim]) extent.divisor = dim == 0 ? *divisor : 1;
    }
    pool_averages(result, self, std::move(extents));
  };
  registry.add(
      opaque_into("relight::window_averages(Tensor self, int[] kernel_size, int[] stride, int[] "
                  "padding, bool ceil_mode, bool count_include_pad, int? divisor) -> Tensor",
                  averages_layout, average));
}

void define_adaptive_kernels(Registry& registry) {
  registry.add(opaque(
      "relight::adaptive_maxima(Tensor self, int[] output_size) -> (Tensor, Tensor)",
      [](const Tensor& self, const Sizes& output_size) {
        return maxima(adaptive_layout(self.layout(), output_size), self,
                      [&](const Tensor&) { return adaptive_extents(self, output_size); });
      },
      []<class Size>(const LayoutOf<Size>& self, const SizesOf<Size>& output_size) {
        return with_indices(adaptive_layout(self, output_size));
      }));
  registry.add(opaque_into("relight::adaptive_averages(Tensor self, int[] output_size) -> Tensor",
                           adaptive_layout,
                           [](const Tensor& result, const Tensor& self, const Sizes& output_size) {
                             if (result.numel() != 0)
                               pool_averages(result, self, adaptive_extents(self, output_size));
                           }));
}

/// Windows at nearly even steps, whose rounding a random sample between 0 and 1 shifts.
template <class T>
std::vector<Extent> fractional_extents(int64_t size, int64_t kernel, int64_t positions, T sample) {
  check(sample >= 0 && sample <= 1, "fractional pooling takes samples between 0 and 1");
  std::vector<Extent> extents(positions, {.first = size - kernel, .count = kernel});
  for (int64_t position = 0; position < positions - 1; ++position) {
    const T step = static_cast<T>(size - kernel) / (positions - 1);
    const T first = std::floor((position + sample) * step) - std::floor(sample * step);
    extents[position].first = std::min(static_cast<int64_t>(first), size - kernel);
  }
  return extents;
}

/// `samples` has a row for each of the planes along the first dimension.
constexpr auto fractional_layouts =
    []<class Size>(const LayoutOf<Size>& planes, const LayoutOf<Size>& samples,
                   const SizesOf<Size>& kernel_size, const SizesOf<Size>& output_size) {
      const int64_t dims = planes.rank() - 1;
      check_poolable(planes, dims);
      check_same_dtype(planes, samples);
      check(samples.sizes == SizesOf<Size>{planes.sizes[0], dims},
            "expected a random sample for each pooled dimension of each channel");
      const SizesOf<Size> kernel = per_dim(kernel_size, dims);
      const SizesOf<Size> positions = per_dim(output_size, dims);
      for (int64_t dim = 0; dim < dims; ++dim) {
        check(kernel[dim] > 0 && positions[dim] > 0 &&
                  positions[dim] - 1 <= planes.sizes[dim + 1] - kernel[dim],
              "{} windows of size {} do not fit an input of size {}", hint(positions[dim]),
              hint(kernel[dim]), hint(planes.sizes[dim + 1]));
      }
      return with_indices(adaptive_layout(planes, positions));
    };

constexpr auto fractional_maxima = [](const Tensor& planes, const Tensor& samples,
                                      const Sizes& kernel_size, const Sizes& output_size) {
  const auto layouts =
      fractional_layouts(planes.layout(), samples.layout(), kernel_size, output_size);
  const Tensor values = Tensor::empty(std::get<0>(layouts));
  const Tensor indices = Tensor::empty(std::get<1>(layouts));
  const Sizes kernel = per_dim(kernel_size, planes.rank() - 1);
  const Tensor numbers = contiguous(converted(samples, widened(samples.dtype())));
  for (int64_t plane = 0; plane < planes.sizes()[0]; ++plane) {
    const auto part = [&](const Tensor& whole) {
      return whole.view(narrowed<int64_t>(whole.layout(), 0, plane, 1));
    };
    Extents extents;
    visit_widened(numbers.dtype(), [&]<class T>() {
      for (size_t dim = 0; dim < kernel.size(); ++dim) {
        extents.push_back(fractional_extents(planes.sizes()[dim + 1], kernel[dim],
                                             values.sizes()[dim + 1],
                                             part(numbers).template data<T>()[dim]));
      }
    });
    pool_maxima(part(values), part(indices), part(planes), std::move(extents));
  }
  return std::tuple(values, indices);
};

/// A reduction over a view of the windows, which fuses and runs on a GPU.
void define_max_pool_along(Registry& registry) {
  registry.add(
      composite("relight::max_pool_along(Tensor self, int dim, int kernel_size, int stride, int "
                "padding, int dilation, bool ceil_mode) -> Tensor",
                R"(
      reach = (kernel_size - 1) * dilation + 1
      if padding < 0 or 2 * padding > kernel_size:
          raise RuntimeError("pad should be at most half of the kernel size, and not negative")
      after = padding
      if ceil_mode:
          # A last window may overhang, unless it would start in the padding.
          overhang = (reach - self.size(dim) - 2 * padding) % stride
          if padding + overhang < reach:
              after += overhang
      padded = self
      if after > 0:
          pads = [0, 0] * (-1 - dim) + [padding, after]
          padded = ops.relight.constant_pad(self, pads, float("-inf"))
      return padded.unfold(dim, reach, stride).slice(-1, None, None, dilation).amax([-1])
  )"));
}

void define_pooling_of_rank(Registry& registry, int rank) {
  // In both texts, `{0}` is the rank.
  const auto add = [&](const std::string& schema, std::string_view body) {
    registry.add(
        composite(fmt::format(fmt::runtime(schema), rank), fmt::format(fmt::runtime(body), rank)));
  };
  const std::string window =
      "(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0, ";
  const std::string max_window = window + "int[{0}] dilation=1, bool ceil_mode=False)";
  add("aten::max_pool{0}d_with_indices" + max_window + " -> (Tensor, Tensor)", R"(
      kernel = ops.relight.per_spatial_dim(self, kernel_size, {0})
      values, at = ops.relight.window_maxima(self, kernel, stride, padding, dilation, ceil_mode)
      return ops.relight.in_format_of(values, self), ops.relight.in_format_of(at, self)
  )");
  add("aten::max_pool{0}d" + max_window + " -> Tensor", R"(
      kernel = ops.relight.per_spatial_dim(self, kernel_size, {0})
      pooled = self
      # Of equal elements, only the first gets a gradient, and that takes their indices.
      if self.is_floating_point() and not self.requires_grad:
          steps = ops.relight.per_spatial_dim(self, kernel if len(stride) == 0 else stride, {0})
          pads = ops.relight.per_spatial_dim(self, padding, {0})
          gaps = ops.relight.per_spatial_dim(self, dilation, {0})
          for i in range({0}):
              pooled = ops.relight.max_pool_along(
                  pooled, i - {0}, kernel[i], steps[i], pads[i], gaps[i], ceil_mode)
      else:
          pooled, _ = ops.relight.window_maxima(self, kernel, stride, padding, dilation, ceil_mode)
      return ops.relight.in_format_of(pooled, self)
  )");
  add("aten::avg_pool{0}d" + window + "bool ceil_mode=False, bool count_include_pad=True" +
          (rank == 1 ? "" : ", int? divisor_override=None") + ") -> Tensor",
      fmt::format(R"(
      kernel = ops.relight.per_spatial_dim(self, kernel_size, {})
      averages = ops.relight.window_averages(
          self, kernel, stride, padding, ceil_mode, count_include_pad, {})
      return ops.relight.in_format_of(averages, self)
  )",
                  rank, rank == 1 ? "None" : "divisor_override"));

  add("aten::adaptive_max_pool{0}d(Tensor self, int[{0}] output_size) -> (Tensor, Tensor)", R"(
      sizes = ops.relight.per_spatial_dim(self, output_size, {0})
      values, at = ops.relight.adaptive_maxima(self, sizes)
      return ops.relight.in_format_of(values, self), ops.relight.in_format_of(at, self)
  )");
  add("aten::adaptive_avg_pool{0}d(Tensor self, SymInt[{0}] output_size) -> Tensor", R"(
      sizes = ops.relight.per_spatial_dim(self, output_size, {0})
      if sizes[0] == 1 and sizes[{0} // 2] == 1 and sizes[-1] == 1:
          return self.mean([-3, -2, -1][-{0}:], True)
      else:
          return ops.relight.in_format_of(ops.relight.adaptive_averages(self, sizes), self)
  )");
  if (rank == 1) return;
  add("aten::fractional_max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] output_size, "
      "Tensor random_samples) -> (Tensor, Tensor)",
      R"(
      sizes = self.size()[:-{0}] + ops.relight.per_spatial_dim(self, output_size, {0})
      samples = random_samples.flatten(0, 1)
      # Only in two dimensions does the width's sample come first.
      values, indices = ops.relight.fractional_maxima(
          self.flatten(0, -1 - {0}), samples.flip([1]) if {0} == 2 else samples, kernel_size,
          output_size)
      return values.view(sizes), indices.view(sizes)
  )");
  add("aten::_adaptive_avg_pool{0}d(Tensor self, SymInt[{0}] output_size) -> Tensor",
      "return torch.adaptive_avg_pool{0}d(self, output_size)");
  add(std::string("aten::max_unpool{0}d(Tensor self, Tensor indices, SymInt[{0}] output_size") +
          (rank == 2 ? "" : ", int[3] stride, int[3] padding") + ") -> Tensor",
      R"(
      if self.size() != indices.size():
          raise RuntimeError("max_unpool expects an index for each element")
      sizes = self.size()[:-{0}] + ops.relight.per_spatial_dim(self, output_size, {0})
      blank = self.new_zeros(sizes).flatten(-{0})
      return blank.scatter(-1, indices.flatten(-{0}), self.flatten(-{0})).view(sizes)
  )");
}

}  // namespace

void define_pooling(Registry& registry) {
  registry.add(query("relight::per_spatial_dim(Tensor self, int[] numbers, int dims) -> int[]",
                     per_spatial_dim));
  define_sliding_kernels(registry);
  define_adaptive_kernels(registry);
  registry.add(
      opaque("relight::fractional_maxima(Tensor planes, Tensor samples, int[] kernel_size, int[] "
             "output_size) -> (Tensor, Tensor)",
             fractional_maxima, fractional_layouts, {.checks_elements = true}));
  define_max_pool_along(registry);
  for (const int rank : {1, 2, 3}) define_pooling_of_rank(registry, rank);
}

}  // namespace relight
