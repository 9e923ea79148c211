#include "compiler/kernel/schedule.h"

#include <algorithm>

#include "compiler/kernel/block_tiles.h"
#include "compiler/kernel/gpu_mapping.h"
#include "compiler/kernel/launch_builder.h"
#include "runtime/device.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Fewer lanes than this are not worth a vector.
constexpr int64_t short_extent = 8;
/// Registers that a tile of accumulators leaves for its operands.
constexpr int operand_registers = 4;
/// This many independent sums hide the latency of a multiply-add.
constexpr int64_t most_vectors_in_a_tile = 8;
/// An input is copied first if a kernel of this many points reads each element this often.
constexpr int64_t least_points_to_repack = 16384;
constexpr int64_t least_reads_to_repack = 16;

/// The threads of an ordered kernel share out its columns in whole cache lines, and a tile has at
/// most so many lines.
constexpr int64_t cache_line = 64;
constexpr int64_t most_lines_in_a_tile = 4;

/// More accesses than this would not have a register each for their addresses.
constexpr size_t most_separate_addresses = 16;
/// A kernel that stores this many results at each point needs all the registers, one for each.
constexpr size_t many_stores = 16;

/// One thread of a GPU runs the loop of a scatter up to these lengths. A total waits for the one
/// before it, and so takes longer than a store does.
constexpr int64_t longest_serial_scatter = 64;
constexpr int64_t longest_serial_accrual = 8;
/// This many such loops keep a GPU busy, and give the same sums each time.
constexpr int64_t enough_serial_accruals = 16384;
constexpr int64_t narrowest_atomic = 4;
constexpr int64_t fewest_terms_for_a_team = 32;
constexpr int64_t few_results = 32768;

void order_and_merge(SymKernel& kernel, Axes& axes) {
  const std::vector<SymAccess*> accesses = kernel.accesses();
  const SymAccess* leader = *std::ranges::max_element(accesses, {}, [&](const SymAccess* access) {
    const auto moves = [&](size_t axis) { return access->position.varies_along(axis); };
    return std::pair(std::ranges::count_if(axes, moves),
                     kernel.typical_points(kernel.axes_of(*access)));
  });
  order_like(*leader, axes);
  merge_axes(kernel, axes);
}

class Scheduler {
 public:
  Scheduler(SymKernel kernel, const Target& target, GroupPlan& plan)
      : kernel_(std::move(kernel)), target_(target), plan_(plan) {}

  void run() {
    if (kernel_.parallel.empty()) kernel_.parallel.push_back(kernel_.add_axis(1));
    const SymAccess& store = kernel_.stores.front();
    if (store.loop && (store.lookup || store.accrual)) return keep_order();
    if (!target_.is_cpu() && kernel_.has_contraction) return contract_on_gpu();
    if (const std::optional<size_t> axis = vector_axis()) {
      std::rotate(std::ranges::find(kernel_.parallel, *axis),
                  std::ranges::find(kernel_.parallel, *axis) + 1, kernel_.parallel.end());
    } else {
      vectorizes_loops_ = true;
    }
    const auto is_dot = [](const Reduction& reduction) { return reduction.factor.has_value(); };
    if (target_.is_cpu() && !vectorizes_loops_ && !kernel_.reductions.empty() &&
        std::ranges::all_of(kernel_.reductions, is_dot) &&
        kernel_.extents[kernel_.parallel.back()].is_constant()) {
      tile();
    } else {
      launch();
    }
  }

 private:
  const Tensor* packable_constant(const SymAccess& load) const {
    return kernel_.packable_constant(load, plan_.inputs);
  }

  /// The parallel axis for vectors, or nothing to have them along the loops.
  std::optional<size_t> vector_axis() {
    if (kernel_.loops.empty()) return kernel_.parallel.back();
    const std::vector<SymAccess*> accesses = kernel_.accesses();
    // A gathered lane costs about as much as a whole vector, and an idle lane is work lost.
    const auto cost = [&](const auto& axis_for) {
      double total = 0;
      for (const SymAccess* access : accesses) {
        if (!access->loop) continue;
        const size_t axis = axis_for(*access);
        const bool is_gathered =
            access->is_strided_along(axis) && packable_constant(*access) == nullptr;
        const int64_t lanes = std::clamp<int64_t>(kernel_.extents[axis].hint(), 1, short_extent);
        total += is_gathered ? 1 : 1.0 / static_cast<double>(lanes);
      }
      return total;
    };
    const auto weighs = [&](size_t axis) {
      return std::ranges::any_of(kernel_.loads, [&](const SymAccess& load) {
        return load.position.varies_along(axis) && packable_constant(load) != nullptr;
      });
    };

    std::optional<size_t> best;
    double least =
        cost([&](const SymAccess& access) { return kernel_.loops[*access.loop].back(); });
    for (const size_t axis : kernel_.parallel) {
      // Along the columns of packed weights, no sum needs to be combined across lanes. A GPU has
      // threads to spare for that.
      const double along = cost([&](const SymAccess&) { return axis; });
      if (along < least || (along == least && target_.is_cpu() && weighs(axis)))
        std::tie(best, least) = std::pair(axis, along);
    }
    return best;
  }

  /// No vector may lie along an ordered loop. If the last axis does not suit one either, the points
  /// go one by one.
  void keep_order() {
    const size_t axis = kernel_.parallel.back();
    const auto is_strided = [&](const SymAccess* access) { return access->is_strided_along(axis); };
    if (!target_.is_cpu()) return collides() ? launch_with_collisions() : launch();
    if (std::ranges::any_of(kernel_.accesses(), is_strided)) {
      kernel_.parallel.push_back(kernel_.add_axis(1));
      return launch();
    }
    if (!kernel_.extents[axis].is_constant()) return launch();
    const int64_t line = cache_line / item_size(kernel_.stores.front().dtype);
    const int64_t sharers = kernel_.parallel.size() == 1 ? target_.threads : 1;
    const int64_t lines = ceil_div(kernel_.extents[axis].hint(), line * sharers);
    launch_in_tiles(std::min(std::min(lines, most_lines_in_a_tile) * line, range_alignment));
  }

  /// Whether a GPU's threads had better share the loop of a scatter too.
  bool collides() const {
    const SymAccess& store = kernel_.stores.front();
    if (!store.lookup) return false;
    const int64_t length = kernel_.typical_points(kernel_.loops[*store.loop]);
    if (!store.accrual) return length > longest_serial_scatter;
    return item_size(store.dtype) >= narrowest_atomic && length > longest_serial_accrual &&
           kernel_.typical_points(kernel_.parallel) < enough_serial_accruals;
  }

  void launch_with_collisions() {
    const Axes loop = std::exchange(kernel_.loops, {}).front();
    kernel_.parallel.insert(kernel_.parallel.begin(), loop.begin(), loop.end());
    // An axis of one point must not come last, as neighbouring threads go along the last.
    if (identical(kernel_.extents[kernel_.parallel.back()], 1)) kernel_.parallel.pop_back();
    for (SymAccess* access : kernel_.accesses()) access->loop.reset();
    add(kernel_, false, 0);
    plan_.launches.back().kernel.has_collisions = true;
  }

  /// Without tiles, each result gets a thread. It gets a team if the results alone are too few.
  void contract_on_gpu() {
    const int64_t terms = kernel_.typical_points(kernel_.loops.front());
    const bool is_dense = std::ranges::all_of(kernel_.loads, [&](const SymAccess& load) {
      return !load.loop || !load.is_strided_along(kernel_.loops[*load.loop].back());
    });
    vectorizes_loops_ = terms >= fewest_terms_for_a_team &&
                        (is_dense || kernel_.typical_points(kernel_.parallel) < few_results);
    Launch plain = LaunchBuilder(kernel_, false).launch;
    choose_block_tiles(plain, target_) ? add(kernel_, vectorizes_loops_, 0) : launch();
  }

  /// Splits the last axis into tiles whose accumulators fill the registers.
  void tile() {
    const size_t axis = kernel_.parallel.back();
    const int64_t extent = kernel_.extents[axis].hint();
    const int64_t lanes = target_.lanes(item_size(kernel_.reductions.front().dtype));
    int64_t busiest = 0;
    for (uint32_t loop = 0; loop < kernel_.loops.size(); ++loop) {
      busiest = std::max(busiest, std::ranges::count(kernel_.reductions, loop, &Reduction::loop));
    }
    const int64_t most = std::clamp<int64_t>(
        (target_.vector_registers - operand_registers) / busiest, 1, most_vectors_in_a_tile);
    int64_t width = most * lanes;
    for (int64_t vectors = (most + 1) / 2; vectors <= most; ++vectors) {
      if (extent % (vectors * lanes) == 0) width = vectors * lanes;
    }
    launch_in_tiles(width);
  }

  /// Splits the last axis, whose extent is constant, into vectors of this width and a remainder.
  void launch_in_tiles(int64_t width) {
    const size_t axis = kernel_.parallel.back();
    const int64_t extent = kernel_.extents[axis].hint();
    const auto launch_tiles = [&](int64_t first, int64_t count, int64_t tile_width) {
      if (count == 0 || tile_width == 0) return;
      Scheduler tiled = *this;
      SymKernel& kernel = tiled.kernel_;
      const size_t tiles = kernel.add_axis(count);
      kernel.extents[axis] = tile_width;
      // The tiles go outermost, so that a panel of weights serves all rows while it is in the
      // cache.
      kernel.parallel.insert(kernel.parallel.begin(), tiles);
      for (SymAccess* access : kernel.accesses()) {
        access->position.start += access->position.step(axis) * first;
        access->position.set_step(tiles, access->position.step(axis) * tile_width);
      }
      tiled.launch(tile_width);
    };
    launch_tiles(0, extent / width, width);
    launch_tiles(extent - extent % width, 1, extent % width);
  }

  void launch(uint32_t lanes = 0) {
    for (SymAccess& load : kernel_.loads) {
      if (const Tensor* constant = packable_constant(load)) {
        pack(load, *constant);
      } else if (is_worth_repacking(load)) {
        add(kernel_.copy_first(load, in_traversal_order(load), plan_.scratch), false, 0);
      }
    }
    if (target_.is_cpu() && kernel_.loops.empty() && kernel_.stores.size() >= many_stores)
      lanes = target_.lanes(item_size(kernel_.stores.front().dtype));
    add(kernel_, vectorizes_loops_, lanes);
  }

  void add(const SymKernel& kernel, bool vectorizes_loops, uint32_t lanes) {
    const bool has_many_addresses =
        kernel.loads.size() + kernel.stores.size() > most_separate_addresses;
    Launch launch = LaunchBuilder(kernel, target_.is_cpu() && has_many_addresses).launch;
    launch.kernel.vectorizes_loops = vectorizes_loops;
    launch.kernel.lanes = lanes;
    if (!target_.is_cpu()) {
      const bool may_tile = kernel.has_contraction || kernel.loops.empty();
      if (may_tile) launch.kernel.block_tiles = choose_block_tiles(launch, target_);
      if (!launch.kernel.block_tiles) map_to_grid(launch);
    }
    plan_.launches.push_back(std::move(launch));
  }

  Axes in_traversal_order(const SymAccess& load) const {
    Axes axes = kernel_.axes_of(load);
    if (const auto last = std::ranges::find(axes, kernel_.parallel.back());
        !vectorizes_loops_ && last != axes.end()) {
      std::rotate(last, last + 1, axes.end());
    }
    return axes;
  }

  void pack(SymAccess& load, const Tensor& constant) {
    const Axes axes = in_traversal_order(load);
    plan_.constants.push_back(contiguous(to_host(kernel_.view_along(axes, load, constant))));
    kernel_.redirect(load, SlotSource::Kind::constant_address, plan_.constants.size() - 1, axes);
  }

  bool is_worth_repacking(const SymAccess& load) const {
    // Threads would share the scratch, each for a strip of its own.
    if (plan_.strips) return false;
    if (!target_.is_cpu() && kernel_.has_contraction) return false;
    if (load.is_number() || load.lookup || (vectorizes_loops_ && !load.loop)) return false;
    const Axes& loop = load.loop ? kernel_.loops[*load.loop] : Axes();
    if (!load.is_strided_along(vectorizes_loops_ ? loop.back() : kernel_.parallel.back()))
      return false;
    const int64_t points = kernel_.typical_points(kernel_.parallel) * kernel_.typical_points(loop);
    return points >= least_points_to_repack &&
           points >= least_reads_to_repack * kernel_.typical_points(kernel_.axes_of(load));
  }

  SymKernel kernel_;
  const Target& target_;
  GroupPlan& plan_;
  bool vectorizes_loops_ = false;
};

}  // namespace

void order_like(const SymAccess& leader, Axes& axes) {
  std::stable_sort(axes.begin(), axes.end(), [&](size_t a, size_t b) {
    return leader.position.step(a).hint() > leader.position.step(b).hint();
  });
}

void merge_axes(SymKernel& kernel, Axes& axes) {
  const std::vector<SymAccess*> accesses = kernel.accesses();
  Axes kept;
  for (const size_t axis : axes) {
    const auto continues = [&](const SymAccess* access) {
      return identical(access->position.step(kept.back()),
                       access->position.step(axis) * kernel.extents[axis]);
    };
    if (!kept.empty() && std::ranges::all_of(accesses, continues)) {
      kernel.extents[axis] *= kernel.extents[kept.back()];
      kept.pop_back();
    }
    kept.push_back(axis);
  }
  axes = std::move(kept);
}

void order_axes(SymKernel& kernel) {
  order_and_merge(kernel, kernel.parallel);
  for (Axes& loop : kernel.loops) order_and_merge(kernel, loop);
}

void schedule(SymKernel kernel, const Target& target, GroupPlan& plan) {
  Scheduler(std::move(kernel), target, plan).run();
}

}  // namespace relight
