#pragma once

// Brings the elements of any layout side by side, for a formula's loops.

#include <cstddef>
#include <cstdint>

#include "runtime/shape/layout.h"

namespace relight {

/// The stride counts elements.
struct StridedAxis {
  int64_t size = 1;
  int64_t stride = 0;
};

/// Copies `rows.size` by `columns.size` elements to `to`, one row after another.
void gather_tile(DType dtype, std::byte* to, const std::byte* from, StridedAxis rows,
                 StridedAxis columns);

/// Spreads adjacent elements along an axis.
void scatter_row(DType dtype, std::byte* to, StridedAxis axis, const std::byte* from);

/// Reads a tensor's elements in the order in which those of a dense result lie in memory.
class StridedReader {
 public:
  /// `layout` broadcasts to the sizes of `result`, which is not empty.
  StridedReader(const std::byte* first, const Layout& layout, const Layout& result);

  /// A range within one multiple of this is cheap to read.
  int64_t row_length() const { return axes_.front().size; }

  /// The elements from `begin` on: where they are, if they are adjacent, or else in `buffer`.
  const std::byte* read(int64_t begin, int64_t count, std::byte* buffer) const;

 private:
  const std::byte* address(int64_t position) const;

  const std::byte* first_;
  DType dtype_;
  /// The axes from the innermost outward, merged where the strides allow. There are at least two.
  SmallVector<StridedAxis> axes_;
};

}  // namespace relight
