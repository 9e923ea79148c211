#include "compiler/analysis/index_map.h"

#include <algorithm>
#include <utility>

namespace relight {
namespace {

/// Writes a distance in storage as steps along the dimensions of a dense tensor.
std::optional<SymSizes> digits_of(SymInt distance, const SymLayout& dense, const DimOrder& order) {
  SymSizes digits(dense.sizes.size(), 0);
  for (const int64_t dim : order) {
    if (identical(dense.sizes[dim], 1)) continue;
    std::tie(digits[dim], distance) = distance.split_multiples(dense.strides[dim]);
  }
  return identical(distance, 0) ? std::optional(digits) : std::nullopt;
}

bool stays_below(const SymInt& limit, const AffineIndex& index, const SymSizes& extents) {
  SymInt last = index.start;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (!provably_at_most(0, index.steps[axis])) return false;
    last += index.steps[axis] * (extents[axis] - 1);
  }
  return provably_at_most(0, index.start) && provably_at_most(last + 1, limit);
}

/// `start` plus each coefficient times its index.
AffineIndex weighted_sum(const SymInt& start, const SymSizes& coefficients,
                         const IndexMap& indices) {
  AffineIndex sum{start};
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    sum.start += coefficients[dim] * indices[dim].start;
    for (size_t axis = 0; axis < indices[dim].steps.size(); ++axis) {
      sum.set_step(axis, sum.step(axis) + coefficients[dim] * indices[dim].steps[axis]);
    }
  }
  return sum;
}

/// Joins the neighbouring dimensions that both layouts step through as if they were one.
void join_common_dims(SymLayout& a, SymLayout& b) {
  std::optional<int64_t> outer;
  for (int64_t dim = 0; dim < a.rank(); ++dim) {
    if (identical(a.sizes[dim], 1)) continue;
    const auto continues = [&](const SymLayout& layout) {
      return identical(layout.strides[*outer], layout.strides[dim] * layout.sizes[dim]);
    };
    if (outer && continues(a) && continues(b)) {
      b.sizes[dim] = a.sizes[dim] *= a.sizes[*outer];
      b.sizes[*outer] = a.sizes[*outer] = 1;
    }
    outer = dim;
  }
}

}  // namespace

AffineIndex AffineIndex::along(size_t axis, SymInt start) {
  AffineIndex index{std::move(start)};
  index.set_step(axis, 1);
  return index;
}

void AffineIndex::set_step(size_t axis, SymInt step) {
  if (axis >= steps.size()) steps.resize(axis + 1);
  steps[axis] = std::move(step);
}

IndexMap broadcast_map(const IndexMap& result, const SymSizes& operand_sizes) {
  IndexMap map(result.end() - std::ssize(operand_sizes), result.end());
  for (size_t dim = 0; dim < map.size(); ++dim) {
    if (identical(operand_sizes[dim], 1)) map[dim] = {};
  }
  return map;
}

std::optional<IndexMap> view_index_map(const SymLayout& base, const SymLayout& view) {
  const std::optional<DimOrder> order = dense_order(base);
  if (!order || identical(element_count(base.sizes), 0)) return std::nullopt;
  const std::optional<SymSizes> starts = digits_of(view.offset, base, *order);
  if (!starts) return std::nullopt;

  IndexMap map;
  for (const SymInt& start : *starts) map.push_back({start, {}});
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    const auto steps =
        digits_of(identical(view.sizes[axis], 1) ? 0 : view.strides[axis], base, *order);
    if (!steps) return std::nullopt;
    for (size_t dim = 0; dim < map.size(); ++dim) map[dim].steps.push_back((*steps)[dim]);
  }

  // The view lies within its base, so the outermost index is in range if all the others are.
  bool is_outermost = true;
  for (const int64_t dim : *order) {
    if (identical(base.sizes[dim], 1) || std::exchange(is_outermost, false)) continue;
    if (!stays_below(base.sizes[dim], map[dim], view.sizes)) return std::nullopt;
  }
  return map;
}

std::optional<SymLayout> rebased(const SymLayout& view, SymLayout base, SymLayout new_base) {
  std::optional<IndexMap> map = view_index_map(base, view);
  if (!map) {
    join_common_dims(base, new_base);
    map = view_index_map(base, view);
  }
  if (!map) return std::nullopt;
  const AffineIndex position = storage_index(new_base, *map);
  SymLayout result = {view.dtype, view.sizes, position.steps, position.start};
  result.strides.resize(view.rank());
  return result;
}

IndexMap compose(const IndexMap& outer, const IndexMap& inner) {
  IndexMap map;
  for (const AffineIndex& index : outer) {
    map.push_back(weighted_sum(index.start, index.steps, inner));
  }
  return map;
}

AffineIndex storage_index(const SymLayout& layout, const IndexMap& map) {
  return weighted_sum(layout.offset, layout.strides, map);
}

bool identical(const AffineIndex& a, const AffineIndex& b) {
  for (size_t axis = 0; axis < std::max(a.steps.size(), b.steps.size()); ++axis) {
    if (!identical(a.step(axis), b.step(axis))) return false;
  }
  return identical(a.start, b.start);
}

bool identical(const IndexMap& a, const IndexMap& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const auto& x, const auto& y) { return identical(x, y); });
}

}  // namespace relight
