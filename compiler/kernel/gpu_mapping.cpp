#include "compiler/kernel/gpu_mapping.h"

#include <algorithm>
#include <bit>

namespace relight {
namespace {

constexpr int64_t most_lanes = 8;
/// Vectors need at least this many points, of the axes or of a loop. With fewer, they would only
/// leave threads idle.
constexpr int64_t least_points_for_vectors = 1024;
constexpr int64_t least_loop_for_vectors = 128;
/// A warp that would make more trips round a loop than this gives way to a block.
constexpr int64_t most_trips_for_a_warp = 32;
/// Fewer threads than this leave most of a large GPU idle. If each also has this many trips to
/// make, more threads repay the launches that splitting takes.
constexpr int64_t few_threads = 16384;
constexpr int64_t least_trips_to_split = 128;

int64_t typical_points(const Launch& launch, std::optional<uint32_t> loop) {
  int64_t count = 1;
  for (const Index& extent : extents_in(launch.kernel, loop)) {
    count *= extent.is_slot ? launch.slots[extent.value].value.hint() : extent.value;
  }
  return count;
}

/// The number of lanes that makes the widest dense access one instruction, or 1 where vectors would
/// not pay.
int64_t lanes_along(const Kernel& kernel, std::optional<uint32_t> loop) {
  int64_t widest = 0;
  for (const auto* accesses : {&kernel.inputs, &kernel.outputs}) {
    for (const Access& access : *accesses) {
      const std::span<const Index> strides = strides_in(access, loop);
      if (strides.empty()) continue;
      // A lookup, or a stride that is not constant, coalesces only if neighbouring threads have
      // neighbouring points.
      if (access.lookup || strides.back().is_slot) return 1;
      if (strides.back().is(1)) widest = std::max<int64_t>(widest, item_size(access.dtype));
    }
  }
  if (widest == 0) return 1;
  const int64_t lanes = std::min(widest_gpu_access / widest, most_lanes);
  // If the lanes do not divide a row, most rows start at an address that vectors cannot use.
  const std::span<const Index> extents = extents_in(kernel, loop);
  const bool has_rows = extents.size() > 1 || (loop && kernel.axes != std::vector{Index{1}});
  return has_rows && !extents.back().is_slot && extents.back().value % lanes != 0 ? 1 : lanes;
}

int64_t team_for(int64_t trips, int64_t points) {
  if (points * warp_threads < few_threads)
    return trips >= block_threads ? block_threads : warp_threads;
  if (trips > most_trips_for_a_warp * warp_threads) return block_threads;
  return std::min<uint64_t>(std::bit_ceil<uint64_t>(trips), warp_threads);
}

}  // namespace

void map_to_gpu(Launch& launch) {
  Kernel& kernel = launch.kernel;
  const int64_t points = typical_points(launch, std::nullopt);
  if (is_ordered(kernel)) {
    kernel.lanes = 1;
    return;
  }
  if (kernel.loops.empty()) {
    kernel.lanes = points >= least_points_for_vectors ? lanes_along(kernel, std::nullopt) : 1;
    return;
  }

  uint32_t longest = 0;
  for (uint32_t loop = 1; loop < kernel.loops.size(); ++loop) {
    if (typical_points(launch, loop) > typical_points(launch, longest)) longest = loop;
  }
  const int64_t length = typical_points(launch, longest);
  const bool has_work_for_vectors =
      length >= least_loop_for_vectors || points * length >= few_threads * most_lanes;
  kernel.lanes = kernel.vectorizes_loops && has_work_for_vectors ? lanes_along(kernel, longest) : 1;
  const int64_t trips = length / kernel.lanes;
  if (kernel.vectorizes_loops) kernel.team = team_for(trips, points);
  kernel.splits_loops =
      points * kernel.team < few_threads && trips / kernel.team >= least_trips_to_split;
}

}  // namespace relight
