#pragma once

// The one kernel behind indexing, flipping and padding.

#include <cstdint>
#include <vector>

#include "runtime/tensor.h"

namespace relight {

/// Says which element of a source each element of a contiguous tensor corresponds to. Each axis of
/// that tensor adds a distance, counted from the source's first element, by a stride or by a table.
class Lookup {
 public:
  /// Axes are added from the outermost to the innermost.
  void add_strided(int64_t size, int64_t stride);
  /// Adds the dimensions from `first` up to `last` as they are.
  void add_dims(const Layout& source, int64_t first, int64_t last);
  /// The caller has checked that the offsets stay within the source.
  void add_table(std::vector<int64_t> offsets);

  /// Fills the dense `result` in the order of its memory. It has the source's dtype.
  void gather(const Tensor& result, const Tensor& source) const;

  /// Calls `visit(offset)` for each element of the contiguous tensor, in order.
  template <class Visit>
  void for_each_offset(const Visit& visit) const {
    for_each_row(0, 0, [&](int64_t base, const Axis& axis) {
      for (int64_t index = 0; index < axis.size; ++index) visit(base + axis.offset(index));
    });
  }

 private:
  struct Axis {
    int64_t size = 1;
    int64_t stride = 1;
    std::vector<int64_t> table;

    int64_t offset(int64_t index) const { return table.empty() ? index * stride : table[index]; }
  };

  template <class Visit>
  void for_each_row(size_t depth, int64_t base, const Visit& visit) const {
    if (is_empty_) return;
    if (axes_.empty()) return visit(base, Axis{});
    const Axis& axis = axes_[depth];
    if (depth + 1 == axes_.size()) return visit(base, axis);
    for (int64_t index = 0; index < axis.size; ++index) {
      for_each_row(depth + 1, base + axis.offset(index), visit);
    }
  }

  std::vector<Axis> axes_;
  bool is_empty_ = false;
};

}  // namespace relight
