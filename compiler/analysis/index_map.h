#pragma once

#include <optional>

#include "runtime/shape/layout.h"

namespace relight {

/// An index that is `start`, plus `step(axis)` for each step along an axis.
struct AffineIndex {
  SymInt start;
  /// The step along each axis. Zeros at the end may be left out.
  SymSizes steps;

  static AffineIndex along(size_t axis, SymInt start = 0);

  SymInt step(size_t axis) const { return axis < steps.size() ? steps[axis] : 0; }
  void set_step(size_t axis, SymInt step);
  bool varies_along(size_t axis) const { return !identical(step(axis), 0); }
};

/// For each dimension of a tensor, its index at a point of some iteration space.
using IndexMap = SmallVector<AffineIndex>;

/// The map into an operand that is broadcast to the tensor that `result` indexes.
IndexMap broadcast_map(const IndexMap& result, const SymSizes& operand_sizes);

/// The map from a view into its dense base, recovered from their strides. There is none where a
/// dimension of the view may run over from one of the base's into the next, as after `flatten`.
std::optional<IndexMap> view_index_map(const SymLayout& base, const SymLayout& view);

/// The view that picks from `new_base` the elements that `view` picks from the dense `base`.
std::optional<SymLayout> rebased(const SymLayout& view, SymLayout base, SymLayout new_base);

/// `outer` indexes by the dimensions that `inner` gives indices for.
IndexMap compose(const IndexMap& outer, const IndexMap& inner);

/// The position in storage of the element that `map` picks.
AffineIndex storage_index(const SymLayout& layout, const IndexMap& map);

bool identical(const AffineIndex& a, const AffineIndex& b);
bool identical(const IndexMap& a, const IndexMap& b);

}  // namespace relight
