#pragma once

#include "runtime/operator/operator.h"
#include "runtime/shape/dims.h"

namespace relight {

/// Divides `whole` as a padding does: into a box with these starts and sizes, and the slabs around.
template <class Size>
PlacementOf<Size> frame(const LayoutOf<Size>& whole, const SizesOf<Size>& starts,
                        const SizesOf<Size>& sizes) {
  PlacementOf<Size> placement = {whole, {whole}};
  for (int64_t dim = 0; dim < whole.rank(); ++dim) {
    const LayoutOf<Size> rest = placement.parts.front();
    const auto add_slab = [&](const Size& start, const Size& length) {
      if (!identical(length, 0)) placement.parts.push_back(narrowed(rest, dim, start, length));
    };
    const Size end = starts[dim] + sizes[dim];
    add_slab(0, starts[dim]);
    add_slab(end, whole.sizes[dim] - end);
    placement.parts.front() = narrowed(rest, dim, starts[dim], sizes[dim]);
  }
  return placement;
}

}  // namespace relight
