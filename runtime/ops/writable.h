#pragma once

#include "runtime/shape/layout.h"
#include "runtime/support/error.h"

namespace relight {

/// Refuses an expanded tensor.
template <class Size>
void check_writable(const LayoutOf<Size>& self) {
  for (int64_t dim = 0; dim < self.rank(); ++dim) {
    const bool repeats = !provably_at_most(self.sizes[dim], Size(1)) && self.strides[dim] == 0 &&
                         self.sizes[dim] > 1;
    check(!repeats || element_count(self.sizes) == 0,
          "more than one element of the written-to tensor refers to a single memory location; "
          "clone() it first");
  }
}

}  // namespace relight
