#include "compiler/kernel/tiling.h"

#include <algorithm>
#include <cmath>

#include "compiler/kernel/launch_builder.h"
#include "compiler/kernel/panels.h"
#include "compiler/kernel/schedule.h"
#include "compiler/kernel/tile_shape.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// The cycles that it takes to add up the lanes of a vector.
constexpr double lane_sum_cycles = 8;
/// Rows that lie a multiple of this apart compete for a few sets of each cache.
constexpr int64_t conflicting_bytes = 1024;
/// This many rows repay a copy of the weights that only spaces them out.
constexpr int64_t rows_to_respace = 64;
/// Reading the weights from a far cache takes about as long as this many more rows would.
constexpr int64_t rows_per_fetch = 8;

/// Tiles run along their terms only if they have so many vectors of those, and so many weights. For
/// more rows than this, they do so only to spare a copy of a model's own weights.
constexpr int64_t fewest_vectors_of_terms = 8;
constexpr int64_t fewest_weights_in_place = 1 << 12;
constexpr int64_t most_rows_along_terms = 16;
/// A matrix of this size does not stay in the cache while it is copied, which only many more rows
/// repay.
constexpr int64_t large_matrix = 1 << 17;
constexpr int64_t most_rows_for_a_large_matrix = 256;

/// The two loads of a dot product.
struct Dot {
  SymAccess* left;
  SymAccess* right;
  uint32_t loop;

  /// The operand that the rows of a tile share.
  SymAccess* weights(size_t columns) const {
    return right->position.varies_along(columns) ? right : left;
  }
  bool is_depthwise(size_t columns) const {
    return left->position.varies_along(columns) && right->position.varies_along(columns);
  }
};

/// The kernel's dot products, or none unless its loops hold only dot products of loads, all in one
/// dtype.
std::vector<Dot> dots_of(SymKernel& kernel) {
  const auto load_for = [&](std::optional<uint32_t> result) -> SymAccess* {
    const std::optional<uint32_t> input = result ? input_of(kernel.body, *result) : std::nullopt;
    if (!input || *input >= kernel.loads.size()) return nullptr;
    SymAccess& load = kernel.loads[*input];
    return load.loop && !load.lookup ? &load : nullptr;
  };
  std::vector<Dot> dots;
  for (const Reduction& reduction : kernel.reductions) {
    const Dot dot = {load_for(reduction.term), load_for(reduction.factor), reduction.loop};
    if (dot.left == nullptr || dot.right == nullptr ||
        reduction.dtype != kernel.reductions.front().dtype) {
      return {};
    }
    dots.push_back(dot);
  }
  const auto is_in_loop = [](const SymAccess& store) { return store.loop.has_value(); };
  return std::ranges::any_of(kernel.stores, is_in_loop) ? std::vector<Dot>() : dots;
}

/// Estimates the cycles for each way to lay vectors.
class VectorCosts {
 public:
  VectorCosts(SymKernel& kernel, const Target& target, const GroupPlan& plan)
      : kernel_(kernel),
        plan_(plan),
        dots_(dots_of(kernel)),
        results_(points(kernel.parallel)),
        lanes_(target.lanes(item_size(kernel.reductions.front().dtype))) {}

  double along_loops() const {
    double total = 0;
    for (const Dot& dot : dots_) {
      const Axes& loop = kernel_.loops[dot.loop];
      double share = 1;
      for (const size_t axis : loop) {
        if (!needs_copy(*dot.left, axis) && !needs_copy(*dot.right, axis))
          share = std::min(share, vectors_per_point(axis));
      }
      total += results_ * (points(loop) * share + lane_sum_cycles);
    }
    return total;
  }

  double along(size_t axis) const {
    double total = 0;
    for (const Dot& dot : dots_) {
      const bool is_load_bound = dot.is_depthwise(axis) || rows_sharing(*dot.weights(axis)) == 1;
      total += results_ * points(kernel_.loops[dot.loop]) * vectors_per_point(axis) *
               (is_load_bound ? 1 : 0.5);
    }
    for (const SymAccess* access : kernel_.accesses()) {
      if (needs_copy(*access, axis))
        total += access->loop ? points(kernel_.axes_of(*access)) : results_;
    }
    return total;
  }

  bool needs_copy(const SymAccess& access, size_t axis) const {
    return access.is_strided_along(axis) &&
           kernel_.packable_constant(access, plan_.inputs) == nullptr;
  }

  int64_t rows_sharing(const SymAccess& weights) const {
    Axes rows;
    std::ranges::copy_if(kernel_.parallel, std::back_inserter(rows),
                         [&](size_t axis) { return !weights.position.varies_along(axis); });
    return kernel_.typical_points(rows);
  }

 private:
  double points(const Axes& axes) const {
    return static_cast<double>(kernel_.typical_points(axes));
  }

  double vectors_per_point(size_t axis) const {
    const int64_t extent = std::max<int64_t>(kernel_.extents[axis].hint(), 1);
    return static_cast<double>(ceil_div(extent, lanes_)) / static_cast<double>(extent);
  }

  SymKernel& kernel_;
  const GroupPlan& plan_;
  std::vector<Dot> dots_;
  double results_;
  int64_t lanes_;
};

/// The columns for tiles that run along their terms, if those suit the kernel.
std::optional<size_t> columns_along_terms(SymKernel& kernel, const Target& target,
                                          const GroupPlan& plan) {
  const std::vector<Dot> dots = dots_of(kernel);
  const VectorCosts costs(kernel, target, plan);
  const int64_t lanes = target.lanes(item_size(kernel.reductions.front().dtype));
  const auto suits = [&](const Dot& dot, size_t axis) {
    const Axes& loop = kernel.loops[dot.loop];
    const SymAccess& weights = *dot.right;
    const auto is_dense = [&](const SymAccess& load) {
      return identical(load.position.step(loop.front()), 1);
    };
    const bool is_constant = weights.kind == SlotSource::Kind::input_address &&
                             plan.inputs[weights.index]->constant() != nullptr;
    const bool is_large = kernel.extents[axis].hint() * kernel.typical_points(loop) >= large_matrix;
    const int64_t most_rows = is_large ? most_rows_for_a_large_matrix : most_rows_along_terms;
    return loop.size() == 1 && is_dense(*dot.left) && is_dense(weights) &&
           weights.position.varies_along(axis) && !dot.left->position.varies_along(axis) &&
           kernel.packable_constant(weights, plan.inputs) == nullptr &&
           kernel.extents[axis].hint() >= 2 * lanes &&
           kernel.typical_points(loop) >= fewest_vectors_of_terms * lanes &&
           kernel.typical_points(kernel.axes_of(weights)) >= fewest_weights_in_place &&
           (is_constant || costs.rows_sharing(weights) <= most_rows);
  };
  std::optional<size_t> best;
  for (const size_t axis : kernel.parallel) {
    const bool is_longer = !best || kernel.extents[axis].hint() > kernel.extents[*best].hint();
    if (is_longer && std::ranges::all_of(dots, [&](const Dot& dot) { return suits(dot, axis); }))
      best = axis;
  }
  return best;
}

bool conflicts(const SymInt& stride, DType dtype) {
  return stride.is_constant() && stride.hint() * item_size(dtype) % conflicting_bytes == 0;
}

class Tiler {
 public:
  Tiler(SymKernel kernel, const Target& target, GroupPlan& plan)
      : kernel_(std::move(kernel)),
        target_(target),
        plan_(plan),
        dots_(dots_of(kernel_)),
        columns_(*kernel_.columns) {}

  void run() {
    order_axes();
    const ProductSizes sizes = typical_sizes();
    TileShape shape =
        kernel_.runs_along_terms
            ? choose_dot_tile_shape(sizes, item_size(dots_.front().right->dtype), target_)
            : choose_tile_shape(sizes, target_);
    const SymInt all_columns = kernel_.extents[columns_];
    cut_panels(shape.width);

    merge_axes(kernel_, batches_);
    merge_axes(kernel_, rows_);
    for (Axes& loop : kernel_.loops) merge_axes(kernel_, loop);
    kernel_.parallel = batches_;
    kernel_.parallel.push_back(panels_);
    kernel_.parallel.insert(kernel_.parallel.end(), rows_.begin(), rows_.end());
    kernel_.parallel.push_back(columns_);

    LaunchBuilder builder(kernel_, false);
    Launch& launch = builder.launch;
    shape.tiles.row_axes = rows_.size();
    shape.tiles.columns = builder.index_for(all_columns);
    launch.kernel.tiles = shape.tiles;
    for (size_t index = 0; const SymAccess& load : kernel_.loads)
      launch.kernel.inputs[index++].is_packed = load.kind == SlotSource::Kind::constant_address;
    launch.outer_extent = element_count(kernel_.extents_of(batches_)) * kernel_.extents[panels_] *
                          ceil_div<SymInt>(count_rows(), shape.tiles.block_rows);
    launch.work = (std::min(shape.tiles.block_rows, sizes.rows) + rows_per_fetch) * shape.width *
                  (count_terms() + std::ssize(kernel_.body.steps));
    plan_.launches.push_back(std::move(launch));
  }

 private:
  const Tensor* constant_of(const SymAccess& load) const {
    return load.position.varies_along(columns_) ? kernel_.packable_constant(load, plan_.inputs)
                                                : nullptr;
  }

  /// The rows are the axes that share the weights. Packed weights suit any order.
  void order_axes() {
    for (const size_t axis : kernel_.parallel) {
      if (axis == columns_ || identical(kernel_.extents[axis], 1)) continue;
      const bool is_batch = std::ranges::any_of(dots_, [&](const Dot& dot) {
        return dot.weights(columns_)->position.varies_along(axis);
      });
      (is_batch ? batches_ : rows_).push_back(axis);
    }
    if (rows_.empty()) rows_.push_back(kernel_.add_axis(1));
    order_like(kernel_.stores.front(), batches_);
    order_like(kernel_.stores.front(), rows_);
    for (const Dot& dot : dots_)
      order_like(constant_of(*dot.left) == nullptr ? *dot.left : *dot.right,
                 kernel_.loops[dot.loop]);
  }

  SymInt count_rows() const { return element_count(kernel_.extents_of(rows_)); }

  SymInt count_terms() const {
    SymInt terms = 0;
    for (const Dot& dot : dots_)
      terms += element_count(kernel_.extents_of(kernel_.loops[dot.loop]));
    return terms;
  }

  ProductSizes typical_sizes() const {
    SymKernel merged = kernel_;
    Axes rows = rows_;
    merge_axes(merged, rows);
    const auto typical = [](const SymInt& size) { return std::max<int64_t>(size.hint(), 1); };
    const auto step = [&](size_t axis) {
      return kernel_.stores.front().position.step(axis).hint();
    };
    const auto any_dot = [&](const auto& test) { return std::ranges::any_of(dots_, test); };
    return {
        .dtype = kernel_.reductions.front().dtype,
        .batches = typical(kernel_.typical_points(batches_)),
        .are_batches_interleaved = !batches_.empty() && step(batches_.front()) < step(rows_.back()),
        .rows = typical(count_rows()),
        .straight_rows = typical(merged.extents[rows.back()]),
        .are_rows_constant = count_rows().is_constant(),
        .columns = typical(kernel_.extents[columns_]),
        .terms = typical(count_terms()),
        .dots = std::ssize(dots_),
        .is_depthwise = any_dot([&](const Dot& dot) { return dot.is_depthwise(columns_); }),
        .is_packed = any_dot([&](const Dot& dot) { return constant_of(*dot.weights(columns_)); }),
        .bundle = kernel_.reductions.front().bundle};
  }

  void cut_panels(int64_t width) {
    panels_ = kernel_.add_axis(ceil_div<SymInt>(kernel_.extents[columns_], width));
    std::vector<std::pair<SymAccess*, Axes>> packed;
    for (SymAccess* access : kernel_.accesses()) {
      if (const Tensor* constant = constant_of(*access)) {
        packed.emplace_back(access, pack(*access, *constant, width));
      } else {
        access->position.set_step(panels_, access->position.step(columns_) * width);
      }
    }
    kernel_.extents[columns_] = width;
    for (size_t index = plan_.constants.size() - packed.size(); const auto& [load, axes] : packed)
      kernel_.redirect(*load, SlotSource::Kind::constant_address, index++, axes);
  }

  /// Adds a constant to the plan, and returns the axes that it runs along.
  Axes pack(const SymAccess& load, const Tensor& constant, int64_t width) {
    Axes axes;
    const auto add_moving = [&](const Axes& some) {
      std::ranges::copy_if(some, std::back_inserter(axes),
                           [&](size_t axis) { return load.position.varies_along(axis); });
    };
    add_moving(batches_);
    add_moving(rows_);
    const int64_t column_dim = std::ssize(axes);
    axes.push_back(columns_);
    add_moving(kernel_.loops[*load.loop]);
    const Tensor weights = kernel_.view_along(axes, load, constant);
    plan_.constants.push_back(pack_panels(weights, column_dim, width));
    axes[column_dim] = panels_;
    axes.push_back(columns_);
    return axes;
  }

  SymKernel kernel_;
  const Target& target_;
  GroupPlan& plan_;
  const std::vector<Dot> dots_;
  const size_t columns_;
  size_t panels_ = 0;
  Axes batches_;
  Axes rows_;
};

}  // namespace

std::vector<SymKernel> choose_columns(SymKernel& kernel, const Target& target, GroupPlan& plan) {
  if (!kernel.has_contraction || dots_of(kernel).empty()) return {};
  kernel.columns = columns_along_terms(kernel, target, plan);
  kernel.runs_along_terms = kernel.columns.has_value();
  if (kernel.runs_along_terms) return {};

  const VectorCosts costs(kernel, target, plan);
  double least = costs.along_loops();
  for (const size_t axis : kernel.parallel) {
    if (const double cost = costs.along(axis); cost <= least)
      std::tie(kernel.columns, least) = std::pair(axis, cost);
  }
  if (!kernel.columns) return {};

  std::vector<SymKernel> copies;
  for (SymAccess& load : kernel.loads) {
    if (!load.loop || !load.position.varies_along(*kernel.columns) ||
        kernel.packable_constant(load, plan.inputs) != nullptr) {
      continue;
    }
    const bool is_crowded =
        conflicts(load.position.step(kernel.loops[*load.loop].back()), load.dtype) &&
        costs.rows_sharing(load) >= rows_to_respace;
    if (!is_crowded && !load.is_strided_along(*kernel.columns)) continue;

    Axes axes = kernel.axes_of(load);
    auto* columns = &*std::ranges::find(axes, *kernel.columns);
    std::rotate(columns, columns + 1, axes.data() + axes.size());
    const int64_t lanes = target.lanes(item_size(load.dtype));
    SymInt pitch = ceil_div<SymInt>(kernel.extents[*kernel.columns], lanes) * lanes;
    if (conflicts(pitch, load.dtype)) pitch += lanes;
    copies.push_back(kernel.copy_first(load, axes, plan.scratch, pitch));
  }
  return copies;
}

void tile(SymKernel kernel, const Target& target, GroupPlan& plan) {
  Tiler(std::move(kernel), target, plan).run();
}

}  // namespace relight
