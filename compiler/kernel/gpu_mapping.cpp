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

/// A thread keeps at most so many elements of a row in its registers.
constexpr int64_t most_kept_elements = 16;
/// A warp scans a row together if it is longer than this.
constexpr int64_t longest_serial_scan = 16;
/// With fewer threads in a team, a load would use only part of each sector that it touches.
constexpr int64_t smallest_block_team = 4;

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

uint32_t longest_loop(const Launch& launch) {
  uint32_t longest = 0;
  for (uint32_t loop = 1; loop < launch.kernel.loops.size(); ++loop) {
    if (typical_points(launch, loop) > typical_points(launch, longest)) longest = loop;
  }
  return longest;
}

/// A scatter or a scan, whose loop goes in order.
bool has_ordered_loop(const Kernel& kernel) {
  return is_ordered(kernel) && kernel.outputs.front().loop.has_value();
}

/// Neighbouring threads take neighbouring points of the axes, unless the loop runs along memory.
uint32_t team_in_order(const Launch& launch) {
  const Access& output = launch.kernel.outputs.front();
  const bool is_scan = output.accrual && output.accrual->initial;
  const bool suits_a_warp =
      output.loop_strides.back().is(1) || typical_points(launch, std::nullopt) < warp_threads;
  return is_scan && suits_a_warp && typical_points(launch, output.loop) > longest_serial_scan
             ? warp_threads
             : 1;
}

/// Whether the kernel goes over one row of a constant length several times.
bool revisits_its_row(const Kernel& kernel) {
  if (kernel.loops.size() != 1 || kernel.loops.front().extents.size() != 1 ||
      kernel.loops.front().extents.front().is_slot || kernel.reductions.empty()) {
    return false;
  }
  return std::ranges::any_of(kernel.outputs,
                             [](const Access& output) { return output.loop.has_value(); });
}

/// Takes a whole block for a row that is too long for the registers of a warp.
void keep_rows_if_they_fit(Kernel& kernel, int64_t length, int64_t largest_team) {
  if (!revisits_its_row(kernel) || length % kernel.lanes != 0 || length == 0) return;
  if (length > kernel.team * most_kept_elements && length <= largest_team * most_kept_elements)
    kernel.team = length <= warp_threads * most_kept_elements ? warp_threads : largest_team;
  kernel.keeps_rows = length <= kernel.team * most_kept_elements;
}

}  // namespace

int64_t typical_extent(const Launch& launch, Index extent) {
  return extent.is_slot ? launch.slots[extent.value].value.hint() : extent.value;
}

int64_t typical_points(const Launch& launch, std::optional<uint32_t> loop) {
  int64_t count = 1;
  for (const Index& extent : extents_in(launch.kernel, loop))
    count *= typical_extent(launch, extent);
  return count;
}

void map_to_grid(Launch& launch) {
  Kernel& kernel = launch.kernel;
  const int64_t points = typical_points(launch, std::nullopt);
  kernel.lanes = 1;
  if (has_ordered_loop(kernel)) {
    kernel.team = team_in_order(launch);
    return;
  }
  if (kernel.loops.empty()) {
    if (points >= least_points_for_vectors && !is_ordered(kernel))
      kernel.lanes = lanes_along(kernel, std::nullopt);
    return;
  }
  const uint32_t longest = longest_loop(launch);
  const int64_t length = typical_points(launch, longest);
  const bool has_work_for_vectors =
      length >= least_loop_for_vectors || points * length >= few_threads * most_lanes;
  if (kernel.vectorizes_loops && has_work_for_vectors) kernel.lanes = lanes_along(kernel, longest);
  const int64_t trips = length / kernel.lanes;
  if (kernel.vectorizes_loops) {
    kernel.team = team_for(trips, points);
    keep_rows_if_they_fit(kernel, length, block_threads);
  }
  kernel.splits_loops =
      points * kernel.team < few_threads && trips / kernel.team >= least_trips_to_split;
}

Kernel mapped_to_block(const Launch& launch, uint32_t threads) {
  Kernel kernel = launch.kernel;
  kernel.block_tiles.reset();
  kernel.splits_loops = kernel.keeps_rows = false;
  if (kernel.loops.empty() || has_ordered_loop(kernel)) return kernel;

  // Here no thread of another block waits for its turn, so all of this one's should have work.
  const uint32_t longest = longest_loop(launch);
  const int64_t length = typical_points(launch, longest);
  const int64_t points = std::max<int64_t>(typical_points(launch, std::nullopt), 1);
  const bool has_work_for_vectors =
      kernel.vectorizes_loops && points * length >= threads * most_lanes;
  kernel.lanes = has_work_for_vectors ? lanes_along(kernel, longest) : 1;
  const int64_t trips = std::max<int64_t>(length / kernel.lanes, 1);
  const int64_t idle_share = std::bit_floor<uint64_t>(threads / points);
  const int64_t wanted = std::max(idle_share, kernel.vectorizes_loops ? smallest_block_team : 1);
  kernel.team =
      points == 1 && trips >= threads
          ? threads
          : std::min<int64_t>(
                {wanted, static_cast<int64_t>(std::bit_floor<uint64_t>(trips)), warp_threads});
  return kernel;
}

}  // namespace relight
