// Convolutions of any rank, as matrix products of the weights with patches of the input.

#include <algorithm>
#include <vector>

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/window.h"
#include "runtime/ops/products/gemm.h"
#include "runtime/support/thread_pool.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

constexpr auto convolution_layout =
    []<class Size>(const LayoutOf<Size>& input, const LayoutOf<Size>& weight,
                   const std::optional<LayoutOf<Size>>& bias, const Sizes& stride,
                   const Sizes& padding, const Sizes& dilation, int64_t groups) {
      check_convolvable(input, weight);
      const Size& filters = weight.sizes[0];
      if (groups <= 0 || floor_mod(filters, Size(groups)) != 0 ||
          input.sizes[1] != checked_mul<Size>(weight.sizes[1], groups)) {
        fail("given groups={}, a weight of size {} does not suit an input of size {}", groups,
             sizes_text(weight.sizes), sizes_text(input.sizes));
      }
      check_bias(input, bias, filters);
      const Window window(stride, padding, dilation, input.rank() - leading_dims);
      SizesOf<Size> sizes = {input.sizes[0], filters};
      for (int64_t dim = leading_dims; dim < input.rank(); ++dim) {
        sizes.push_back(window.positions(dim - leading_dims, input.sizes[dim], weight.sizes[dim]));
      }
      return contiguous_layout(input.dtype, std::move(sizes));
    };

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
        positions_(element_count(spatial_sizes(result))),
        taps_(element_count(spatial_sizes(weight))),
        channels_(weight.sizes()[1]),
        filters_(weight.sizes()[0] / groups) {}

  void run() const {
    const int64_t tasks_per_tile = input_.sizes()[0] * groups_;
    const int64_t positions = std::min(positions_, Tile::most_positions);
    const int64_t grain = products_per_thread / (filters_ * channels_ * taps_) / positions + 1;
    parallel_for(
        ceil_div(positions_, positions) * tasks_per_tile, grain, [&](int64_t begin, int64_t end) {
          for (int64_t number = begin / tasks_per_tile; number * tasks_per_tile < end; ++number) {
            const int64_t first_task = number * tasks_per_tile;
            convolve(Tile(window_, input_.layout(), spatial_sizes(weight_), spatial_sizes(result_),
                          number),
                     std::max<int64_t>(begin - first_task, 0),
                     std::min(end - first_task, tasks_per_tile));
          }
        });
  }

 private:
  /// With fewer positions than this, vectors run along the patches rather than across them.
  static constexpr int64_t fewest_positions_to_vectorize = 16;

  /// A task is one group of one image.
  void convolve(const Tile& tile, int64_t first_task, int64_t last_task) const {
    const int64_t rows = channels_ * taps_;
    std::vector<T> buffer;  // Every task has its padding in the same places, which stay zero.
    for (int64_t task = first_task; task < last_task; ++task) {
      const int64_t group = task % groups_;
      T* planes = input_.data<T>() + task / groups_ * input_.strides()[0] +
                  group * channels_ * input_.strides()[1];
      const Matrix<T> outputs = {result_.data<T>() + task * filters_ * positions_ + tile.first,
                                 filters_, tile.count, positions_, 1};
      const Matrix<T> weights = {weight_.data<T>() + group * filters_ * rows, filters_, rows, rows,
                                 1};
      if (channels_ == 1 && filters_ == 1 && ignores_zeros(weights)) {
        add_taps(tile, planes, weights.data, outputs.data);
      } else if (is_its_own_patches(tile)) {
        gemm<T>(outputs, weights,
                {planes + tile.segments[0].offset, rows, tile.count, input_.strides()[1], 1}, 1, 1);
      } else {
        buffer.resize(rows * tile.count);
        gemm<T>(outputs, weights, collect_patches(tile, planes, buffer.data()), 1, 1);
      }
    }
  }

  /// Padding times an infinite weight is NaN, as it is in compiled code.
  bool ignores_zeros(const Matrix<T>& weights) const {
    return std::all_of(weights.data, weights.data + taps_,
                       [](T weight) { return weight * 0 == 0; });
  }

  /// A depthwise convolution uses each element of a patch once, so a copy would not pay. This skips
  /// the padding.
  static void add_taps(const Tile& tile, const T* plane, const T* weights, T* outputs) {
    for (const auto& [tap, position, length, offset] : tile.segments) {
      add_scaled(outputs + position, 1, plane + offset, tile.step, weights[tap], length);
    }
  }

  /// Whether a kernel of one tap meets a stretch of memory without gaps.
  bool is_its_own_patches(const Tile& tile) const {
    if (taps_ != 1 || tile.step != 1) return false;
    int64_t covered = 0;
    for (const Tile::Segment& segment : tile.segments) {
      if (segment.offset != tile.segments[0].offset + covered) return false;
      covered += segment.length;
    }
    return covered == tile.count;
  }

  /// A matrix in `buffer` with one column for each position.
  Matrix<T> collect_patches(const Tile& tile, const T* plane, T* buffer) const {
    const int64_t rows = channels_ * taps_;
    const Matrix<T> patches = tile.count < fewest_positions_to_vectorize
                                  ? Matrix<T>{buffer, rows, tile.count, 1, rows}
                                  : Matrix<T>{buffer, rows, tile.count, tile.count, 1};
    const bool is_dense = tile.step == 1 && patches.column_stride == 1;
    for (int64_t channel = 0; channel < channels_; ++channel, plane += input_.strides()[1]) {
      for (const auto& [tap, position, length, offset] : tile.segments) {
        T* to = &patches.at(channel * taps_ + tap, position);
        if (is_dense) {
          std::copy_n(plane + offset, length, to);
          continue;
        }
        for (int64_t index = 0; index < length; ++index)
          to[index * patches.column_stride] = plane[offset + index * tile.step];
      }
    }
    return patches;
  }

  const Tensor& result_;
  const Tensor& input_;
  const Tensor& weight_;
  const Window& window_;
  int64_t groups_;
  int64_t positions_;
  int64_t taps_;
  int64_t channels_;  ///< The channels in one group.
  int64_t filters_;   ///< The filters in one group.
};

constexpr auto convolve = [](const Tensor& result, const Tensor& input, const Tensor& weight,
                             const std::optional<Tensor>& bias, const Sizes& stride,
                             const Sizes& padding, const Sizes& dilation, int64_t groups) {
  if (result.numel() == 0) return;
  const Tensor sums = initial_sums(result, bias);
  const DType dtype = sums.dtype();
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
    const Size total = window.reach(dim - leading_dims, weight.sizes[dim]);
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
      output = ops.relight.in_format_of(output, batch, weight)
      return output.squeeze(0) if is_single else output
  )",
                                                                                            rank)));
  registry.add(composite(schema(".padding", "str padding=\"valid\""), fmt::format(R"(
      padded = ops.relight.pad_as_named(input, weight, stride, padding, dilation)
      output = torch.conv{}d(padded, weight, bias, stride, [0], dilation, groups)
      return ops.relight.in_format_of(output, input)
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
  registry.add(
      composite("relight::pad_as_named(Tensor(a) input, Tensor weight, int[] stride, str padding, "
                "int[] dilation) -> Tensor(a)",
                R"(
      if padding == "same":
          return ops.relight.constant_pad(input, ops.relight.same_padding(weight, stride, dilation))
      elif padding == "valid":
          return input
      else:
          raise ValueError("Invalid padding string: " + padding)
  )"));
  for (const int rank : {1, 2, 3}) define_convolution_of_rank(registry, rank);
  registry.add(
      composite("aten::_convolution_mode(Tensor input, Tensor weight, Tensor? bias, SymInt[] "
                "stride, str padding, SymInt[] dilation, SymInt groups) -> Tensor",
                R"(
      padded = ops.relight.pad_as_named(input, weight, stride, padding, dilation)
      output = ops.relight.convolution(padded, weight, bias, stride, [0], dilation, groups)
      return ops.relight.in_format_of(output, input, weight)
  )"));
  registry.add(
      composite("aten::conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0) -> Tensor", R"(
      output = torch.conv1d(self.permute(1, 2, 0), weight.permute(2, 1, 0), bias, [1], [pad])
      return output.permute(2, 0, 1).contiguous()
  )"));

  constexpr std::string_view general =
      "Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] "
      "dilation, bool transposed, SymInt[] output_padding, SymInt groups";
  constexpr std::string_view tuning = "bool benchmark, bool deterministic, bool cudnn_enabled";
  constexpr std::string_view body = R"(
      if transposed:
          output = ops.relight.transposed_convolution(
              input, weight, bias, stride, padding, dilation, output_padding, groups)
      else:
          output = ops.relight.convolution(input, weight, bias, stride, padding, dilation, groups)
      return ops.relight.in_format_of(output, input, weight)
  )";
  registry.add(composite(fmt::format("aten::convolution({}) -> Tensor", general), body));
  registry.add(composite(
      fmt::format("aten::_convolution({}, {}, bool allow_tf32) -> Tensor", general, tuning), body));
  registry.add(composite(
      fmt::format("aten::_convolution.deprecated({}, {}) -> Tensor", general, tuning), body));
}

}  // namespace relight
