#pragma once

#include "runtime/shape/layout.h"

namespace relight {

/// Whether the strides of a batch of images or volumes rise from the channels through the spatial
/// dimensions to the batch. With one channel or one position, that is no different from contiguous.
template <class Size>
bool has_channels_last(const LayoutOf<Size>& self) {
  if ((self.rank() != 4 && self.rank() != 5) || self.sizes[1] == 1) return false;
  Size covered = self.strides[1] * self.sizes[1];
  bool has_positions = false;
  for (int64_t dim = self.rank() - 1; dim >= 0; --dim) {
    if (dim == 1 || self.sizes[dim] == 1) continue;
    if (self.strides[dim] < covered) return false;
    covered = self.strides[dim] * self.sizes[dim];
    has_positions = has_positions || dim > 1;
  }
  return has_positions && covered != 0;
}

}  // namespace relight
