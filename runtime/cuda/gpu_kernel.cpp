#include "runtime/cuda/gpu_kernel.h"

#include <algorithm>

#include "runtime/cuda/stream.h"
#include "runtime/memory/buffer.h"
#include "runtime/shape/dims.h"

namespace relight::cuda {
namespace {

constexpr int64_t most_blocks = int64_t{1} << 20;
/// This is about what the largest GPUs hold at once.
constexpr int64_t resident_threads = int64_t{1} << 18;
/// Every part reads the partial totals of all the others, so they must be few beside its own terms.
constexpr int64_t most_parts = 512;
constexpr int64_t least_trips_for_a_part = 16;

}  // namespace

int64_t PointCount::evaluate(std::span<const int64_t> values) const {
  int64_t count = constant;
  for (const uint32_t slot : slots) count *= values[slot];
  return count;
}

/// There are as many parts as fill the GPU, if the longest loop has work for them.
int64_t GpuKernel::part_count(int64_t threads, std::span<const int64_t> slots) const {
  int64_t trips = 0;
  for (const PointCount& loop : shape_.loops)
    trips = std::max(trips, loop.evaluate(slots) / shape_.team / shape_.lanes);
  int64_t parts =
      std::min({resident_threads / threads, trips / least_trips_for_a_part, most_parts});
  while (parts * parts > trips * shape_.team) parts /= 2;
  return std::max<int64_t>(parts, 1);
}

void GpuKernel::enqueue(Stream& stream, std::span<const int64_t> slots) const {
  const int64_t points = shape_.points.evaluate(slots);
  const int64_t threads =
      shape_.loops.empty() ? ceil_div(points, shape_.lanes) : points * shape_.team;
  const int64_t block =
      std::min(ceil_div(threads, shape_.warp_threads) * shape_.warp_threads, shape_.block_threads);
  KernelLaunch launch{
      .function = function_,
      .blocks_x = static_cast<unsigned>(std::min(ceil_div(threads, block), most_blocks)),
      .blocks_y = 1,
      .threads = static_cast<unsigned>(block)};
  launch.arguments.assign(slots.begin(), slots.end());
  if (!shape_.splits_loops) return stream.enqueue(std::move(launch));

  launch.blocks_y = part_count(threads, slots);
  const Buffer partials(sizeof(int64_t) * shape_.reductions * launch.blocks_y * points, &stream);
  launch.arguments.insert(launch.arguments.end(), {reinterpret_cast<intptr_t>(partials.data()), 0});
  for (; launch.arguments.back() < shape_.phases; ++launch.arguments.back()) stream.enqueue(launch);
}

}  // namespace relight::cuda
