// Convolutions of any rank, as matrix products of the weights with patches of the input.

#include <algorithm>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/dims.h"
#include "runtime/ops/families.h"
#include "runtime/ops/gemm.h"
#include "runtime/tensor_copy.h"
#include "runtime/thread_pool.h"

namespace relight {
namespace {

/// The dimensions of batches and channels, which come before the spatial ones.
constexpr int64_t leading_dims = 2;

/// One number may stand for all the spatial dimensions.
Sizes per_dim(const Sizes& numbers, int64_t spatial_rank) {
  if (numbers.size() == 1) return Sizes(spatial_rank, numbers[0]);
  check(std::ssize(numbers) == spatial_rank,
        "expected 1 or {} numbers for a convolution, but got {}", spatial_rank, numbers.size());
  return numbers;
}

struct Window {
  Window(const Sizes& strides, const Sizes& paddings, const Sizes& dilations, int64_t spatial_rank)
      : stride(per_dim(strides, spatial_rank)),
        padding(per_dim(paddings, spatial_rank)),
        dilation(per_dim(dilations, spatial_rank)) {}

  Sizes stride;
  Sizes padding;
  Sizes dilation;
};

template <class Size>
Size output_size(const Window& window, int64_t dim, const Size& input, const Size& kernel) {
  check(window.stride[dim] > 0 && window.dilation[dim] > 0 && window.padding[dim] >= 0,
        "a convolution's stride and dilation must be positive, and its padding not negative");
  check(kernel > 0, "a convolution's kernel must not be empty");
  const Size padded = checked_add<Size>(input, checked_mul<int64_t>(window.padding[dim], 2));
  const Size reach = checked_mul<Size>(kernel - 1, window.dilation[dim]);
  check(reach < padded, "a kernel of size {} does not fit a padded input of size {}", hint(kernel),
        hint(padded));
  return ceil_div<Size>(padded - reach, window.stride[dim]);
}

constexpr auto convolution_layout = []<class Size>(const LayoutOf<Size>& input,
                                                   const LayoutOf<Size>& weight,
                                                   const std::optional<LayoutOf<Size>>& bias,
                                                   const Sizes& stride, const Sizes& padding,
                                                   const Sizes& dilation, int64_t groups) {
  check(weight.rank() > leading_dims && input.rank() == weight.rank(),
        "cannot convolve an input of rank {} with a weight of rank {}", input.rank(),
        weight.rank());
  check_same_dtype(input, weight);
  check(input.dtype != DType::boolean, "tensors of bool cannot be convolved");
  const Size& filters = weight.sizes[0];
  if (groups <= 0 || floor_mod(filters, Size(groups)) != 0 ||
      input.sizes[1] != checked_mul<Size>(weight.sizes[1], groups)) {
    fail("given groups={}, a weight of size {} does not suit an input of size {}", groups,
         sizes_text(weight.sizes), sizes_text(input.sizes));
  }
  if (bias) {
    check_same_dtype(input, *bias);
    check(bias->rank() == 1 && bias->sizes[0] == filters, "expected a bias of {} elements",
          hint(filters));
  }
  const Window window(stride, padding, dilation, input.rank() - leading_dims);
  SizesOf<Size> sizes = {input.sizes[0], filters};
  for (int64_t dim = leading_dims; dim < input.rank(); ++dim) {
    sizes.push_back(output_size(window, dim - leading_dims, input.sizes[dim], weight.sizes[dim]));
  }
  return contiguous_layout(input.dtype, std::move(sizes));
};

int64_t spatial_count(const Tensor& tensor) {
  return element_count(Sizes(tensor.sizes().begin() + leading_dims, tensor.sizes().end()));
}

/// Works through the output positions a tile at a time, so that the patches stay in the cache.
template <class T>
class Convolver {
 public:
  /// `result` and `weight` are contiguous and not empty, and `result` holds the bias.
  Convolver(const Tensor& result, const Tensor& input, const Tensor& weight, const Window& window,
            int64_t groups)
      : result_(result),
        input_(input),
        weight_(weight),
        window_(window),
        groups_(groups),
        positions_(spatial_count(result)),
        taps_(spatial_count(weight)),
        channels_(weight.sizes()[1]),
        filters_(weight.sizes()[0] / groups) {}

  void run() const {
    const int64_t tasks_per_tile = input_.sizes()[0] * groups_;
    const int64_t grain =
        products_per_thread / (filters_ * channels_ * taps_) / std::min(positions_, tile) + 1;
    parallel_for(
        ceil_div(positions_, tile) * tasks_per_tile, grain, [&](int64_t begin, int64_t end) {
          std::vector<int64_t> sources;
          const Tensor patches =
              Tensor::empty(result_.dtype(), {channels_, taps_, std::min(positions_, tile)});
          for (int64_t task = begin; task < end; ++task) {
            const int64_t first = task / tasks_per_tile * tile;
            const int64_t count = std::min(tile, positions_ - first);
            if (task == begin || task % tasks_per_tile == 0) sources = locate_taps(first, count);
            const int64_t batch = task % tasks_per_tile / groups_;
            const int64_t group = task % groups_;
            multiply(batch, group, first,
                     collect_patches(batch, group, sources, patches.data<T>()));
          }
        });
  }

 private:
  static constexpr int64_t tile = 192;
  static constexpr int64_t in_padding = -1;
  /// With fewer positions, vectors run along the patches rather than across them.
  static constexpr int64_t fewest_positions_to_vectorize = 16;

  /// For each tap of the kernel and each position of a tile, the offset within an input channel.
  std::vector<int64_t> locate_taps(int64_t first, int64_t count) const {
    std::vector<int64_t> sources(taps_ * count, 0);
    std::vector<int64_t> origins(count);
    int64_t inner_positions = 1;
    int64_t inner_taps = 1;
    for (int64_t dim = input_.rank() - 1; dim >= leading_dims; --dim) {
      const int64_t spatial = dim - leading_dims;
      for (int64_t index = 0; index < count; ++index) {
        const int64_t coordinate = (first + index) / inner_positions % result_.sizes()[dim];
        origins[index] = coordinate * window_.stride[spatial] - window_.padding[spatial];
      }
      const int64_t size = input_.sizes()[dim];
      const int64_t stride = input_.strides()[dim];
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const int64_t shift = tap / inner_taps % weight_.sizes()[dim] * window_.dilation[spatial];
        for (int64_t index = 0; index < count; ++index) {
          int64_t& source = sources[tap * count + index];
          const int64_t coordinate = origins[index] + shift;
          const bool is_inside = source != in_padding && coordinate >= 0 && coordinate < size;
          source = is_inside ? source + coordinate * stride : in_padding;
        }
      }
      inner_positions *= result_.sizes()[dim];
      inner_taps *= weight_.sizes()[dim];
    }
    return sources;
  }

  /// A matrix in `buffer` with one column for each position.
  Matrix<T> collect_patches(int64_t batch, int64_t group, const std::vector<int64_t>& sources,
                            T* buffer) const {
    const int64_t rows = channels_ * taps_;
    const int64_t count = std::ssize(sources) / taps_;
    const Matrix<T> patches = count < fewest_positions_to_vectorize
                                  ? Matrix<T>{buffer, rows, count, 1, rows}
                                  : Matrix<T>{buffer, rows, count, count, 1};
    const int64_t channel_stride = input_.strides()[1];
    const T* plane =
        input_.data<T>() + batch * input_.strides()[0] + group * channels_ * channel_stride;
    for (int64_t channel = 0; channel < channels_; ++channel, plane += channel_stride) {
      for (int64_t tap = 0; tap < taps_; ++tap) {
        for (int64_t index = 0; index < count; ++index) {
          const int64_t source = sources[tap * count + index];
          patches.at(channel * taps_ + tap, index) = source == in_padding ? T{0} : plane[source];
        }
      }
    }
    return patches;
  }

  void multiply(int64_t batch, int64_t group, int64_t first, const Matrix<T>& patches) const {
    T* outputs = result_.data<T>() + (batch * groups_ + group) * filters_ * positions_ + first;
    T* weights = weight_.data<T>() + group * filters_ * patches.rows;
    gemm<T>({outputs, filters_, patches.columns, positions_, 1},
            {weights, filters_, patches.rows, patches.rows, 1}, patches, 1, 1);
  }

  const Tensor& result_;
  const Tensor& input_;
  const Tensor& weight_;
  const Window& window_;
  int64_t groups_;
  int64_t positions_;
  int64_t taps_;
  int64_t channels_;  ///< In one group.
  int64_t filters_;   ///< In one group.
};

constexpr auto convolve = [](const Tensor& result, const Tensor& input, const Tensor& weight,
                             const std::optional<Tensor>& bias, const Sizes& stride,
                             const Sizes& padding, const Sizes& dilation, int64_t groups) {
  if (result.numel() == 0) return;
  const DType dtype = product_dtype(result.dtype());
  const Tensor sums = dtype == result.dtype() ? result : Tensor::empty(dtype, result.sizes());
  if (bias) {
    Layout per_filter = bias->layout();
    while (per_filter.rank() < result.rank() - 1) per_filter = with_unit_dim(per_filter, 1);
    copy_elements(sums, bias->view(per_filter));
  } else {
    fill_with_number(sums, 0);
  }
  if (weight.numel() != 0) {
    const Window window(stride, padding, dilation, input.rank() - leading_dims);
    visit_product_dtype(dtype, [&]<class T>() {
      Convolver<T>(sums, converted(input, dtype), contiguous(converted(weight, dtype)), window,
                   groups)
          .run();
    });
  }
  if (!sums.is(result)) copy_elements(result, sums);
};

/// The pads, as `constant_pad_nd` takes them, that keep the spatial sizes.
constexpr auto same_padding = []<class Size>(const LayoutOf<Size>& weight, const Sizes& stride,
                                             const Sizes& dilation) {
  check(weight.rank() > leading_dims, "a convolution's weight needs at least three dimensions");
  const Window window(stride, {0}, dilation, weight.rank() - leading_dims);
  SizesOf<Size> pads;
  for (int64_t dim = weight.rank() - 1; dim >= leading_dims; --dim) {
    check(window.stride[dim - leading_dims] == 1,
          "padding='same' is not supported for strided convolutions");
    const Size total =
        checked_mul<Size>(weight.sizes[dim] - 1, window.dilation[dim - leading_dims]);
    pads.push_back(floor_div(total, Size(2)));
    pads.push_back(total - pads.back());
  }
  return pads;
};

void define_convolution_of_rank(Registry& registry, int rank) {
  const auto schema = [rank](std::string_view overload, std::string_view padding) {
    return fmt::format(
        "aten::conv{0}d{1}(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] stride=1, "
        "{2}, SymInt[{0}] dilation=1, SymInt groups=1) -> Tensor",
        rank, overload, padding);
  };
  registry.add(composite(schema("", fmt::format("SymInt[{}] padding=0", rank)), fmt::format(R"(
      is_single = input.dim() == {} + 1
      batch = input.unsqueeze(0) if is_single else input
      output = ops.relight.convolution(batch, weight, bias, stride, padding, dilation, groups)
      return output.squeeze(0) if is_single else output
  )",
                                                                                            rank)));
  registry.add(composite(schema(".padding", "str padding=\"valid\""), fmt::format(R"(
      padded = input
      if padding == "same":
          padded = torch.constant_pad_nd(input, ops.relight.same_padding(weight, stride, dilation))
      elif padding != "valid":
          raise ValueError("Invalid padding string: " + padding)
      return torch.conv{}d(padded, weight, bias, stride, [0], dilation, groups)
  )",
                                                                                  rank)));
}

}  // namespace

void define_convolutions(Registry& registry) {
  registry.add(
      opaque_into("relight::convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, "
                  "int[] padding, int[] dilation, int groups) -> Tensor",
                  convolution_layout, convolve, {.is_product = true}));
  registry.add(query("relight::same_padding(Tensor weight, int[] stride, int[] dilation) -> int[]",
                     same_padding));
  for (const int rank : {1, 2, 3}) define_convolution_of_rank(registry, rank);

  constexpr std::string_view general =
      "Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] "
      "dilation, bool transposed, SymInt[] output_padding, SymInt groups";
  constexpr std::string_view tuning = "bool benchmark, bool deterministic, bool cudnn_enabled";
  constexpr std::string_view body = R"(
      if transposed:
          ops.relight.unsupported("relight has no transposed convolution")
      return ops.relight.convolution(input, weight, bias, stride, padding, dilation, groups)
  )";
  registry.add(composite(fmt::format("aten::convolution({}) -> Tensor", general), body));
  registry.add(composite(
      fmt::format("aten::_convolution({}, {}, bool allow_tf32) -> Tensor", general, tuning), body));
  registry.add(composite(
      fmt::format("aten::_convolution.deprecated({}, {}) -> Tensor", general, tuning), body));
}

}  // namespace relight
