// The windows of an image as the columns of a matrix, and back.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

constexpr auto window_positions = []<class Size>(const SizesOf<Size>& image,
                                                 const Sizes& kernel_size, const Sizes& dilation,
                                                 const Sizes& padding, const Sizes& stride) {
  const Window window(stride, padding, dilation, std::ssize(image));
  const Sizes kernel = per_dim(kernel_size, std::ssize(image));
  SizesOf<Size> counts;
  for (int64_t dim = 0; dim < std::ssize(image); ++dim) {
    check(image[dim] >= 0, "an image cannot have the size {}", hint(image[dim]));
    counts.push_back(window.positions<Size>(dim, image[dim], kernel[dim]));
  }
  return counts;
};

}  // namespace

void define_patches(Registry& registry) {
  registry.add(
      query("relight::window_positions(int[] image, int[] kernel_size, int[] dilation, int[] "
            "padding, int[] stride) -> int[]",
            window_positions));
  // The last dimensions become the kernel's rows and columns, and then those of its positions.
  registry.add(
      composite("relight::image_windows(Tensor(a) self, int[] kernel_size, int[] dilation, int[] "
                "stride) -> Tensor(a)",
                R"(
      rows = self.unfold(-2, (kernel_size[0] - 1) * dilation[0] + 1, stride[0])
      windows = rows.unfold(-2, (kernel_size[1] - 1) * dilation[1] + 1, stride[1])
      return windows[..., ::dilation[0], ::dilation[1]].transpose(-4, -2).transpose(-3, -1)
  )"));
  registry.add(
      composite("aten::im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, "
                "int[2] stride) -> Tensor",
                R"(
      kernel = ops.relight.per_spatial_dim(self, kernel_size, 2)
      # Refuses a window that does not fit.
      ops.relight.window_positions(self.size()[-2:], kernel, dilation, padding, stride)
      padded = ops.relight.constant_pad(self, [padding[1], padding[1], padding[0], padding[0]])
      windows = ops.relight.image_windows(padded, kernel, dilation, stride)
      return ops.relight.compact(windows).flatten(-2).flatten(-4, -2)
  )"));
  registry.add(
      composite("aten::col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] "
                "dilation, int[2] padding, int[2] stride) -> Tensor",
                R"(
      height, width = output_size
      positions = ops.relight.window_positions(output_size, kernel_size, dilation, padding, stride)
      patches = self.unflatten(-2, [-1, kernel_size[0], kernel_size[1]]).unflatten(-1, positions)
      padded_size = [height + 2 * padding[0], width + 2 * padding[1]]
      padded = self.new_zeros(patches.size()[:-4] + padded_size)
      windows = ops.relight.image_windows(padded, kernel_size, dilation, stride)
      # Windows overlap, but the elements under one tap are all distinct.
      for row in range(kernel_size[0]):
          for column in range(kernel_size[1]):
              windows[..., row, column, :, :].add_(patches[..., row, column, :, :])
      return padded.narrow(-2, padding[0], height).narrow(-1, padding[1], width).contiguous()
  )"));
}

}  // namespace relight
