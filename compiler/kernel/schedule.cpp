#include "compiler/kernel/schedule.h"

#include <algorithm>
#include <ranges>

#include "compiler/kernel/gpu_mapping.h"
#include "runtime/cuda/transfer.h"
#include "runtime/host_vectors.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Fewer lanes than this are not worth a vector.
constexpr int64_t short_extent = 8;
/// Registers that a tile of accumulators leaves for its operands.
constexpr int operand_registers = 4;
/// Enough independent sums to hide the latency of a multiply-add.
constexpr int64_t most_vectors_in_a_tile = 8;
/// An input is copied first if a kernel of this many points reads each element this often.
constexpr int64_t least_points_to_repack = 16384;
constexpr int64_t least_reads_to_repack = 16;

std::vector<NestAccess*> accesses_of(Nest& nest) {
  std::vector<NestAccess*> all;
  for (auto* accesses : {&nest.stores, &nest.loads}) {
    for (NestAccess& access : *accesses) all.push_back(&access);
  }
  return all;
}

int64_t typical_points(const Nest& nest, const Axes& axes) {
  return element_count(nest.extents_of(axes)).hint();
}

/// The axes along which an access moves, in the order of traversal if vectors lie in the loops.
Axes axes_of(const Nest& nest, const NestAccess& access) {
  Axes axes = nest.parallel;
  if (access.loop)
    axes.insert(axes.end(), nest.loops[*access.loop].begin(), nest.loops[*access.loop].end());
  axes.erase(std::remove_if(axes.begin(), axes.end(),
                            [&](size_t axis) { return !access.position.varies_along(axis); }),
             axes.end());
  return axes;
}

bool is_strided_along(const NestAccess& access, size_t axis) {
  return access.position.varies_along(axis) && !identical(access.position.step(axis), 1);
}

void order_and_merge(Nest& nest, Axes& axes) {
  const std::vector<NestAccess*> accesses = accesses_of(nest);
  const NestAccess* leader = *std::ranges::max_element(accesses, {}, [&](const NestAccess* access) {
    const auto moves = [&](size_t axis) { return access->position.varies_along(axis); };
    return std::pair(std::ranges::count_if(axes, moves),
                     typical_points(nest, axes_of(nest, *access)));
  });
  std::stable_sort(axes.begin(), axes.end(), [&](size_t a, size_t b) {
    return leader->position.step(a).hint() > leader->position.step(b).hint();
  });

  Axes kept;
  for (const size_t axis : axes) {
    const auto continues = [&](const NestAccess* access) {
      return identical(access->position.step(kept.back()),
                       access->position.step(axis) * nest.extents[axis]);
    };
    if (!kept.empty() && std::ranges::all_of(accesses, continues)) {
      nest.extents[axis] *= nest.extents[kept.back()];
      kept.pop_back();
    }
    kept.push_back(axis);
  }
  axes = std::move(kept);
}

/// For each step of the body, the loop that it belongs to.
std::vector<std::optional<uint32_t>> loops_of_steps(const Nest& nest) {
  std::vector<std::optional<uint32_t>> loops;
  for (const Step& step : nest.body.steps) {
    std::optional<uint32_t> loop;
    if (step.primitive == Primitive::input && step.immediate < nest.loads.size()) {
      loop = nest.loads[step.immediate].loop;
    }
    for (uint32_t index = 0; index < info(step.primitive).arity && !loop; ++index)
      loop = loops[step.operands[index]];
    loops.push_back(loop);
  }
  return loops;
}

/// Turns a scheduled nest into a kernel and the sources of its slots.
class LaunchBuilder {
 public:
  explicit LaunchBuilder(const Nest& nest) : nest_(nest) {}

  Launch build(bool vectorizes_loops, uint32_t lanes) {
    Kernel& kernel = launch_.kernel;
    kernel = {.body = nest_.body,
              .reductions = nest_.reductions,
              .vectorizes_loops = vectorizes_loops,
              .lanes = lanes};
    kernel.axes = indices(nest_.extents_of(nest_.parallel));
    for (const Axes& loop : nest_.loops) kernel.loops.push_back({indices(nest_.extents_of(loop))});
    for (const NestAccess& load : nest_.loads)
      kernel.inputs.push_back(access_for(load, nest_.stores));
    for (const NestAccess& store : nest_.stores)
      kernel.outputs.push_back(access_for(store, nest_.loads));
    kernel.slot_count = launch_.slots.size();

    launch_.outer_extent = nest_.extents[nest_.parallel.front()];
    launch_.work = 1;
    for (const std::optional<uint32_t>& loop : loops_of_steps(nest_)) {
      launch_.work += loop ? element_count(nest_.extents_of(nest_.loops[*loop])) : 1;
    }
    launch_.work *=
        element_count(nest_.extents_of({nest_.parallel.begin() + 1, nest_.parallel.end()}));
    return std::move(launch_);
  }

 private:
  uint32_t add_slot(SlotSource source) {
    launch_.slots.push_back(std::move(source));
    return launch_.slots.size() - 1;
  }

  Index index_for(const SymInt& value) {
    if (value.is_constant()) return {value.hint()};
    const auto same = std::ranges::find_if(launch_.slots, [&](const SlotSource& slot) {
      return slot.kind == SlotSource::Kind::integer && identical(slot.value, value);
    });
    if (same != launch_.slots.end()) return {same - launch_.slots.begin(), true};
    return {add_slot({SlotSource::Kind::integer, 0, value}), true};
  }

  std::vector<Index> indices(const SymSizes& values) {
    std::vector<Index> result;
    for (const SymInt& value : values) result.push_back(index_for(value));
    return result;
  }

  std::vector<Index> strides(const NestAccess& access, const Axes& axes) {
    std::vector<Index> result;
    for (const size_t axis : axes) result.push_back(index_for(access.position.step(axis)));
    return result;
  }

  Access access_for(const NestAccess& access, const std::vector<NestAccess>& opposites) {
    const auto is_same_memory = [&](const NestAccess& other) {
      return other.kind == access.kind && other.index == access.index &&
             identical(other.position, access.position);
    };
    return {.slot = add_slot({access.kind, access.index, access.position.start}),
            .dtype = access.dtype,
            .is_number = access.is_number(),
            .strides = strides(access, nest_.parallel),
            .loop = access.loop,
            .loop_strides = strides(access, access.loop ? nest_.loops[*access.loop] : Axes()),
            .lookup = access.lookup,
            .is_in_place = std::ranges::any_of(opposites, is_same_memory)};
  }

  const Nest& nest_;
  Launch launch_;
};

class Scheduler {
 public:
  Scheduler(Nest nest, Device device, GroupPlan& plan)
      : nest_(std::move(nest)), device_(device), plan_(plan) {}

  void run() {
    if (nest_.parallel.empty()) nest_.parallel.push_back(nest_.add_axis(1));
    if (const std::optional<size_t> axis = vector_axis()) {
      std::rotate(std::ranges::find(nest_.parallel, *axis),
                  std::ranges::find(nest_.parallel, *axis) + 1, nest_.parallel.end());
    } else {
      vectorizes_loops_ = true;
    }
    const auto is_dot = [](const Reduction& reduction) { return reduction.factor.has_value(); };
    if (device_ == Device::cpu && !vectorizes_loops_ && !nest_.reductions.empty() &&
        std::ranges::all_of(nest_.reductions, is_dot) &&
        nest_.extents[nest_.parallel.back()].is_constant()) {
      tile();
    } else {
      launch();
    }
  }

 private:
  /// A tensor that folding made, which nothing can write.
  const Tensor* packable_constant(const NestAccess& load) const {
    if (load.kind != SlotSource::Kind::input_address || load.lookup || !load.loop) return nullptr;
    const Value* constant = plan_.inputs[load.index]->constant();
    if (constant == nullptr || constant->as_tensor().storage()->constancy().has_begun())
      return nullptr;
    const Axes axes = axes_of(nest_, load);
    const auto is_fixed = [&](size_t axis) {
      return nest_.extents[axis].is_constant() && load.position.step(axis).is_constant();
    };
    const bool fits = load.position.start.is_constant() && std::ranges::all_of(axes, is_fixed) &&
                      typical_points(nest_, axes) <= constant->as_tensor().numel();
    return fits ? &constant->as_tensor() : nullptr;
  }

  /// The parallel axis for vectors, or nothing to have them along the loops.
  std::optional<size_t> vector_axis() {
    if (nest_.loops.empty()) return nest_.parallel.back();
    const std::vector<NestAccess*> accesses = accesses_of(nest_);
    // A gathered lane costs about as much as a whole vector, and an idle lane is work lost.
    const auto cost = [&](const auto& axis_for) {
      double total = 0;
      for (const NestAccess* access : accesses) {
        if (!access->loop) continue;
        const size_t axis = axis_for(*access);
        const bool is_gathered =
            is_strided_along(*access, axis) && packable_constant(*access) == nullptr;
        const int64_t lanes = std::clamp<int64_t>(nest_.extents[axis].hint(), 1, short_extent);
        total += is_gathered ? 1 : 1.0 / static_cast<double>(lanes);
      }
      return total;
    };
    const auto weighs = [&](size_t axis) {
      return std::ranges::any_of(nest_.loads, [&](const NestAccess& load) {
        return load.position.varies_along(axis) && packable_constant(load) != nullptr;
      });
    };

    std::optional<size_t> best;
    double least = cost([&](const NestAccess& access) { return nest_.loops[*access.loop].back(); });
    for (const size_t axis : nest_.parallel) {
      // Along the columns of packed weights, no sum needs to be combined across lanes. A GPU has
      // threads to spare for that.
      const double along = cost([&](const NestAccess&) { return axis; });
      if (along < least || (along == least && device_ == Device::cpu && weighs(axis)))
        std::tie(best, least) = std::pair(axis, along);
    }
    return best;
  }

  /// Splits the last axis into tiles whose accumulators fill the registers, and a remainder.
  void tile() {
    const size_t axis = nest_.parallel.back();
    const int64_t extent = nest_.extents[axis].hint();
    const int64_t lanes = host_vector_bytes() / item_size(nest_.reductions.front().dtype);
    int64_t busiest = 0;
    for (uint32_t loop = 0; loop < nest_.loops.size(); ++loop) {
      busiest = std::max(busiest, std::ranges::count(nest_.reductions, loop, &Reduction::loop));
    }
    const int64_t most = std::clamp<int64_t>(
        (host_vector_registers() - operand_registers) / busiest, 1, most_vectors_in_a_tile);
    int64_t width = most * lanes;
    for (int64_t vectors = (most + 1) / 2; vectors <= most; ++vectors) {
      if (extent % (vectors * lanes) == 0) width = vectors * lanes;
    }

    const auto launch_tiles = [&](int64_t first, int64_t count, int64_t tile_width) {
      if (count == 0 || tile_width == 0) return;
      Scheduler tiled = *this;
      Nest& nest = tiled.nest_;
      const size_t tiles = nest.add_axis(count);
      nest.extents[axis] = tile_width;
      // Outermost, so that a panel of weights serves all rows while it is in the cache.
      nest.parallel.insert(nest.parallel.begin(), tiles);
      for (NestAccess* access : accesses_of(nest)) {
        access->position.start += access->position.step(axis) * first;
        access->position.set_step(tiles, access->position.step(axis) * tile_width);
      }
      tiled.launch(tile_width);
    };
    launch_tiles(0, extent / width, width);
    launch_tiles(extent - extent % width, 1, extent % width);
  }

  void launch(uint32_t lanes = 0) {
    for (NestAccess& load : nest_.loads) {
      if (const Tensor* constant = packable_constant(load)) {
        pack(load, *constant);
      } else if (is_worth_repacking(load)) {
        repack(load);
      }
    }
    add(LaunchBuilder(nest_).build(vectorizes_loops_, lanes));
  }

  void add(Launch launch) {
    if (device_ == Device::cuda) map_to_gpu(launch);
    plan_.launches.push_back(std::move(launch));
  }

  Axes in_traversal_order(const NestAccess& load) const {
    Axes axes = axes_of(nest_, load);
    if (const auto last = std::ranges::find(axes, nest_.parallel.back());
        !vectorizes_loops_ && last != axes.end()) {
      std::rotate(last, last + 1, axes.end());
    }
    return axes;
  }

  /// Makes a load read a dense buffer that runs along these axes.
  void redirect(NestAccess& load, SlotSource::Kind kind, size_t index, const Axes& axes) const {
    load = {kind, static_cast<uint32_t>(index), load.dtype, {}, load.loop};
    SymInt stride = 1;
    for (const size_t axis : axes | std::views::reverse) {
      load.position.set_step(axis, stride);
      stride *= nest_.extents[axis];
    }
  }

  void pack(NestAccess& load, const Tensor& constant) {
    const Axes axes = in_traversal_order(load);
    Layout read{.dtype = load.dtype,
                .offset = constant.layout().offset + load.position.start.hint()};
    for (const size_t axis : axes) {
      read.sizes.push_back(nest_.extents[axis].hint());
      read.strides.push_back(load.position.step(axis).hint());
    }
    redirect(load, SlotSource::Kind::constant_address, plan_.constants.size(), axes);
    plan_.constants.push_back(contiguous(to_host(constant.view(read))));
  }

  bool is_worth_repacking(const NestAccess& load) const {
    if (load.is_number() || load.lookup || (vectorizes_loops_ && !load.loop)) return false;
    const Axes& loop = load.loop ? nest_.loops[*load.loop] : Axes();
    if (!is_strided_along(load, vectorizes_loops_ ? loop.back() : nest_.parallel.back()))
      return false;
    const int64_t points = typical_points(nest_, nest_.parallel) * typical_points(nest_, loop);
    return points >= least_points_to_repack &&
           points >= least_reads_to_repack * typical_points(nest_, axes_of(nest_, load));
  }

  void repack(NestAccess& load) {
    const Axes axes = in_traversal_order(load);
    FormulaBuilder builder;
    const Expr element = builder.input(0, load.dtype);
    Nest copy{.extents = nest_.extents,
              .parallel = axes,
              .loads = {load},
              .body = builder.finish({&element, 1})};
    redirect(load, SlotSource::Kind::scratch_address, plan_.scratch.size(), axes);
    copy.stores = {load};
    copy.loads.front().loop = copy.stores.front().loop = std::nullopt;
    plan_.scratch.push_back({load.dtype, {element_count(nest_.extents_of(axes))}, {1}});
    add(LaunchBuilder(copy).build(false, 0));
  }

  Nest nest_;
  Device device_;
  GroupPlan& plan_;
  bool vectorizes_loops_ = false;
};

}  // namespace

void order_axes(Nest& nest) {
  order_and_merge(nest, nest.parallel);
  for (Axes& loop : nest.loops) order_and_merge(nest, loop);
}

void schedule(Nest nest, Device device, GroupPlan& plan) {
  Scheduler(std::move(nest), device, plan).run();
}

}  // namespace relight
