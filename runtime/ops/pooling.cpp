// Max pooling, one dimension at a time, as a reduction over a view of the windows.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/families.h"

namespace relight {

void define_pooling(Registry& registry) {
  registry.add(
      composite("relight::max_pool_along(Tensor self, int dim, int kernel_size, int stride, int "
                "padding, int dilation, bool ceil_mode) -> Tensor",
                R"(
      reach = (kernel_size - 1) * dilation + 1
      if not self.is_floating_point() or padding < 0 or 2 * padding > reach:
          raise RuntimeError("max_pool takes floats, and pads by at most half of a window")
      after = padding
      if ceil_mode:
          # A last window may overhang, unless it would start in the padding.
          overhang = (reach - self.size(dim) - 2 * padding) % stride
          if padding + overhang < reach:
              after += overhang
      padded = self
      if after > 0:
          padded = torch.constant_pad_nd(self, [0, 0] * (-1 - dim) + [padding, after], float("-inf"))
      return padded.unfold(dim, reach, stride).slice(-1, None, None, dilation).amax([-1])
  )"));
  for (const int rank : {1, 2, 3}) {
    // A list of one number stands for all the dimensions.
    registry.add(composite(
        fmt::format("aten::max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], "
                    "int[{0}] padding=0, int[{0}] dilation=1, bool ceil_mode=False) -> Tensor",
                    rank),
        fmt::format(R"(
        steps = kernel_size if len(stride) == 0 else stride
        pooled = self
        for i in range({0}):
            pooled = ops.relight.max_pool_along(
                pooled, i - {0}, kernel_size[i % len(kernel_size)], steps[i % len(steps)],
                padding[i % len(padding)], dilation[i % len(dilation)], ceil_mode)
        return pooled
    )",
                    rank)));
  }
}

}  // namespace relight
