// Transposed convolutions of any rank: a matrix product gives the patch that each position of the
// input contributes, and the patches are added where they overlap.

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

constexpr auto transposed_layout = []<class Size>(const LayoutOf<Size>& input,
                                                  const LayoutOf<Size>& weight,
                                                  const std::optional<LayoutOf<Size>>& bias,
                                                  const Sizes& stride, const Sizes& padding,
                                                  const Sizes& dilation,
                                                  const Sizes& output_padding, int64_t groups) {
  check_convolvable(input, weight);
  if (groups <= 0 || input.sizes[1] != weight.sizes[0] ||
      floor_mod(weight.sizes[0], Size(groups)) != 0) {
    fail("given groups={}, a transposed weight of size {} does not suit an input of size {}",
         groups, sizes_text(weight.sizes), sizes_text(input.sizes));
  }
  const Size filters = checked_mul<Size>(weight.sizes[1], groups);
  check_bias(input, bias, filters);
  const int64_t spatial_rank = input.rank() - leading_dims;
  const Window window(stride, padding, dilation, spatial_rank);
  const Sizes extra = per_dim(output_padding, spatial_rank);
  SizesOf<Size> sizes = {input.sizes[0], filters};
  for (int64_t dim = 0; dim < spatial_rank; ++dim) {
    check(extra[dim] >= 0 && extra[dim] < std::max(window.stride[dim], window.dilation[dim]),
          "output padding must be smaller than either stride or dilation, and not negative");
    const Size last_start =
        checked_mul<Size>(input.sizes[leading_dims + dim] - 1, window.stride[dim]);
    const Size last = checked_add(last_start, window.reach(dim, weight.sizes[leading_dims + dim]));
    const Size padded = checked_add<Size>(last, extra[dim] + 1);
    const Size margins = window.padded(dim, Size(0));
    check(padded >= margins, "padding of {} leaves nothing of a transposed convolution",
          window.padding[dim]);
    sizes.push_back(padded - margins);
  }
  return contiguous_layout(input.dtype, std::move(sizes));
};

/// `sums`, `input` and `weight` are contiguous and not empty. A task is a block of the filters of
/// one group for one image, so that no two threads add to one element.
template <class T>
void add_patches(const Tensor& sums, const Tensor& input, const Tensor& weight,
                 const Window& window, int64_t groups) {
  constexpr int64_t patch_rows = 192;
  const int64_t positions = element_count(spatial_sizes(input));
  const int64_t plane_size = element_count(spatial_sizes(sums));
  const int64_t taps = element_count(spatial_sizes(weight));
  const int64_t channels = weight.sizes()[0] / groups;
  const int64_t filters = weight.sizes()[1];
  const int64_t block = std::min(filters, ceil_div(patch_rows, taps));
  const int64_t blocks = ceil_div(filters, block);
  const int64_t grain = products_per_thread / (block * taps * channels) / positions + 1;

  parallel_for(input.sizes()[0] * groups * blocks, grain, [&](int64_t begin, int64_t end) {
    std::vector<T> buffer(block * taps * std::min(positions, Tile::most_positions));
    for (int64_t number = 0; number * Tile::most_positions < positions; ++number) {
      const Tile tile(window, sums.layout(), spatial_sizes(weight), spatial_sizes(input), number);
      for (int64_t task = begin; task < end; ++task) {
        const int64_t image_group = task / blocks;
        const int64_t first = task % blocks * block;
        const int64_t count = std::min(block, filters - first);
        const Matrix<T> patches = {buffer.data(), count * taps, tile.count, tile.count, 1};
        T* weights = weight.data<T>() + (image_group % groups * channels * filters + first) * taps;
        T* inputs = input.data<T>() + image_group * channels * positions + tile.first;
        gemm<T>(patches, {weights, patches.rows, channels, 1, filters * taps},
                {inputs, channels, tile.count, positions, 1}, 1, 0);
        for (int64_t filter = 0; filter < count; ++filter) {
          T* plane = sums.data<T>() + (image_group * filters + first + filter) * plane_size;
          for (const auto& [tap, position, length, offset] : tile.segments) {
            add_scaled<T>(plane + offset, tile.step, &patches.at(filter * taps + tap, position), 1,
                          1, length);
          }
        }
      }
    }
  });
}

constexpr auto convolve_transposed =
    [](const Tensor& result, const Tensor& input, const Tensor& weight,
       const std::optional<Tensor>& bias, const Sizes& stride, const Sizes& padding,
       const Sizes& dilation, Ignored /*output_padding*/, int64_t groups) {
      if (result.numel() == 0) return;
      const Tensor sums = initial_sums(result, bias);
      if (input.numel() != 0) {
        const Window window(stride, padding, dilation, input.rank() - leading_dims);
        visit_product_dtype(sums.dtype(), [&]<class T>() {
          add_patches<T>(sums, contiguous(converted(input, sums.dtype())),
                         contiguous(converted(weight, sums.dtype())), window, groups);
        });
      }
      if (!sums.is(result)) copy_elements(result, sums);
    };

}  // namespace

void define_transposed_convolutions(Registry& registry) {
  registry.add(opaque_into(
      "relight::transposed_convolution(Tensor input, Tensor weight, Tensor? bias, int[] stride, "
      "int[] padding, int[] dilation, int[] output_padding, int groups) -> Tensor",
      transposed_layout, convolve_transposed, {.is_product = true}));
  for (const int rank : {1, 2, 3}) {
    const std::string schema = fmt::format(
        "aten::conv_transpose{0}d{1}(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] "
        "stride=1, SymInt[{0}] padding=0, SymInt[{0}] output_padding=0, SymInt groups=1, "
        "SymInt[{0}] dilation=1) -> Tensor",
        rank, rank == 1 ? "" : ".input");
    const std::string body = fmt::format(R"(
        is_single = input.dim() == {} + 1
        batch = input.unsqueeze(0) if is_single else input
        output = ops.relight.transposed_convolution(
            batch, weight, bias, stride, padding, dilation, output_padding, groups)
        output = ops.relight.in_format_of(output, batch, weight)
        return output.squeeze(0) if is_single else output
    )",
                                         rank);
    registry.add(composite(schema, body));
  }
}

}  // namespace relight
