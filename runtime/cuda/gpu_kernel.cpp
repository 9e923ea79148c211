#include "runtime/cuda/gpu_kernel.h"

#include <algorithm>

#include "runtime/cuda/queue.h"
#include "runtime/shape/dims.h"

namespace relight::cuda {
namespace {

constexpr int64_t most_blocks = int64_t{1} << 20;
/// This is about what the largest GPUs hold at once.
constexpr int64_t resident_threads = int64_t{1} << 18;
/// Every part reads the partial totals of all the others, so they must be few beside its own terms.
constexpr int64_t most_parts = 512;
constexpr int64_t least_trips_for_a_part = 16;

using Slots = std::span<const int64_t>;

/// There are as many parts as fill the GPU, if the longest loop has work for them.
int64_t part_count(const KernelShape& shape, int64_t threads, Slots slots) {
  int64_t trips = 0;
  for (const PointCount& loop : shape.loops)
    trips = std::max(trips, loop.evaluate(slots) / shape.team / shape.lanes);
  int64_t parts =
      std::min({resident_threads / threads, trips / least_trips_for_a_part, most_parts});
  while (parts * parts > trips * shape.team) parts /= 2;
  return std::max<int64_t>(parts, 1);
}

int64_t thread_count(const KernelShape& shape, Slots slots) {
  if (!shape.tiled.empty()) {
    int64_t tiles = 1;
    for (const auto& [count, in_a_tile] : shape.tiled)
      tiles *= ceil_div(count.evaluate(slots), in_a_tile);
    return tiles * shape.block_threads;
  }
  const int64_t points = shape.points.evaluate(slots);
  return shape.loops.empty() ? ceil_div(points, shape.lanes) : points * shape.team;
}

void submit_alone(const GpuKernel::Alone& alone, Queue& queue, Slots slots) {
  const KernelShape& shape = alone.shape;
  const int64_t threads = thread_count(shape, slots);
  const int64_t block =
      std::min(ceil_div(threads, shape.warp_threads) * shape.warp_threads, shape.block_threads);
  KernelLaunch launch{
      .function = alone.function,
      .blocks_x = static_cast<unsigned>(std::min(ceil_div(threads, block), most_blocks)),
      .threads = static_cast<unsigned>(block)};
  launch.arguments.assign(slots.begin(), slots.end());
  if (!shape.splits_loops) return queue.submit(std::move(launch));

  launch.blocks_y = part_count(shape, threads, slots);
  const auto partials = make_ref<Storage>(
      sizeof(int64_t) * shape.reductions * launch.blocks_y * shape.points.evaluate(slots),
      &queue.stream());
  launch.arguments.insert(launch.arguments.end(), {address_of(partials->data()), 0});
  for (; launch.arguments.back() < shape.phases; ++launch.arguments.back()) queue.submit(launch);
  queue.keep(partials);
}

void submit_stage(const GpuKernel::Stage& stage, Queue& queue, Slots slots) {
  KernelLaunch launch{.function = stage.sequence, .threads = stage.threads};
  launch.arguments.resize(stage.sequence->is_address.size());
  launch.arguments.front() = int64_t{1} << stage.number;
  std::ranges::copy(slots, launch.arguments.begin() + stage.first_parameter);
  queue.submit(std::move(launch));
}

}  // namespace

int64_t PointCount::evaluate(std::span<const int64_t> values) const {
  int64_t count = constant;
  for (const uint32_t slot : slots) count *= values[slot];
  return count;
}

void GpuKernel::submit(Queue& queue, std::span<const int64_t> slots, int64_t steps) const {
  if (stage && (!alone || steps <= stage->most_steps)) return submit_stage(*stage, queue, slots);
  submit_alone(alone.value(), queue, slots);
}

}  // namespace relight::cuda
