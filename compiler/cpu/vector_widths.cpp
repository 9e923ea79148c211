#include "compiler/cpu/vector_widths.h"

#include <algorithm>
#include <bit>

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

namespace relight {
namespace {

constexpr int64_t many_polynomials = 16;
/// A core has two units with a latency of four cycles each.
constexpr int64_t totals_in_flight = 8;
/// Unrolling stops where the copies together would have more actions than this.
constexpr int64_t unrolled_actions = 64;
/// A loop of at most this constant extent is unrolled whole.
constexpr int64_t short_loop = 4;

int64_t floor_to_power_of_two(int64_t x) {
  return std::bit_floor<uint64_t>(std::max<int64_t>(x, 1));
}

/// What matters about the work that is done on vectors.
struct Load {
  const Target& target;
  int64_t widest_element = 1;
  int64_t polynomials = 0;
  int64_t reductions = 0;
  bool accesses_small_elements = false;

  void add(DType dtype) { widest_element = std::max(widest_element, item_size(dtype)); }
  void add(const Access& access) {
    add(access.dtype);
    accesses_small_elements |= item_size(access.dtype) < item_size(DType::float32);
  }
  void add(const Kernel& kernel, const Step& step) {
    if (const Access* input = access_of(kernel, step)) add(*input);
    add(step.dtype);
    polynomials += info(step.primitive).kind == PrimitiveKind::elementary;
  }
  void add(const Reduction& reduction) {
    add(reduction.dtype);
    ++reductions;
  }

  /// A polynomial or a running total is one long chain of dependent instructions, so it takes
  /// several registers' worth of lanes to keep the processor busy. Compile time grows with them.
  int64_t registers() const {
    const bool has_chains = reductions > 0 || (polynomials > 0 && polynomials <= many_polynomials);
    const int64_t room = target.vector_registers / 2 / std::max<int64_t>(reductions, 1);
    return std::min<int64_t>(has_chains ? 4 : 2, floor_to_power_of_two(room));
  }

  VectorCover cover(Index extent, int64_t requested_lanes) const {
    int64_t lanes = std::min(registers() * target.vector_bytes / widest_element, range_alignment);
    if (requested_lanes > 0) lanes = requested_lanes;
    if (!extent.is_slot) lanes = std::clamp<int64_t>(extent.value, 1, lanes);
    // Masked vectors are narrow, since a processor that cannot mask small elements needs a branch
    // for each lane.
    const int64_t few = target.vector_bytes / std::max<int64_t>(widest_element, sizeof(float));
    return {lanes, std::min(few, floor_to_power_of_two(lanes)), accesses_small_elements};
  }
};

}  // namespace

VectorCover choose_axis_cover(const Kernel& kernel, std::span<const Placement> placements,
                              const Target& target) {
  Load load{target};
  for (const auto [step, place] : llvm::zip(kernel.body.steps, placements)) {
    if (place.depth < kernel.axes.size()) continue;
    load.add(kernel, step);
    load.reductions += reduction_of(kernel, step).has_value();
  }
  for (const Access& output : kernel.outputs) load.add(output);
  return load.cover(kernel.axes.back(), kernel.lanes);
}

Traversal choose_vector_traversal(const Kernel& kernel, const LoopPass& pass,
                                  const Target& target) {
  Load load{target};
  for (const auto [kind, index] : pass.levels.back()) {
    if (kind == Action::Kind::compute) load.add(kernel, kernel.body.steps[index]);
    if (kind == Action::Kind::restore) load.add(kernel.body.steps[index].dtype);
    if (kind == Action::Kind::accumulate) load.add(kernel.reductions[index]);
    if (kind == Action::Kind::store) load.add(kernel.outputs[index]);
  }
  const Index extent = kernel.loops[pass.loop].extents.back();
  return {load.cover(extent, kernel.vectorizes_loops ? kernel.lanes : 0)};
}

Traversal choose_unrolled_traversal(const Kernel& kernel, const LoopPass& pass, int64_t lanes,
                                    const Target& target) {
  int64_t totals = 0;
  for (const uint32_t number : pass.reductions) {
    totals +=
        llvm::divideCeil(lanes * item_size(kernel.reductions[number].dtype), target.vector_bytes);
  }
  const auto is_long = [&](const Action& action) {
    return action.kind == Action::Kind::compute &&
           info(kernel.body.steps[action.index].primitive).kind >= PrimitiveKind::elementary;
  };
  if (totals == 0 || std::ranges::any_of(pass.levels.back(), is_long)) return {};

  const int64_t most_copies = unrolled_actions / std::ssize(pass.levels.back());
  const int64_t sets = floor_to_power_of_two(std::min(totals_in_flight / totals, most_copies));
  const Index extent = kernel.loops[pass.loop].extents.back();
  if (extent.is_slot || extent.value > std::max(short_loop, sets)) {
    return {.copies = sets, .sets = sets};
  }
  const int64_t copies = extent.value > 0 && extent.value <= most_copies ? extent.value : 1;
  return {.copies = copies, .sets = std::min(sets, copies)};
}

}  // namespace relight
