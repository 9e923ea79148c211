#include "compiler/cuda/gpu_kernel.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "compiler/cuda/grid.h"
#include "compiler/cuda/ptx.h"
#include "runtime/cuda/stream.h"
#include "runtime/memory/buffer.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

constexpr int64_t most_blocks = int64_t{1} << 20;
/// About what the largest GPUs hold at once.
constexpr int64_t resident_threads = int64_t{1} << 18;
/// Every part reads the partial totals of all the others, so they must be few beside its own terms.
constexpr int64_t most_parts = 512;
constexpr int64_t least_trips_for_a_part = 16;

cuda::FunctionHandle load(const Kernel& kernel, const KernelCache& cache) {
  const cuda::Gpu& gpu = cuda::Gpu::get();
  const std::string key = fmt::format("sm_{} with {}\n{}", gpu.compute_capability(),
                                      cuda::cuda_home(), print_kernel(kernel));
  const auto generate = [&] { return emit_ptx({&kernel, 1}, gpu.compute_capability()); };
  return gpu.load(cache.get(key, generate), "kernel_0");
}

}  // namespace

const GpuKernel& GpuKernel::get(const Kernel& kernel, const KernelCache& cache) {
  static std::mutex mutex;
  static auto& kernels = *new std::unordered_map<std::string, GpuKernel>();
  const std::string key = print_kernel(kernel);
  std::unique_lock lock(mutex);
  if (const auto found = kernels.find(key); found != kernels.end()) return found->second;
  // A call must not wait for what the background thread is compiling.
  lock.unlock();
  GpuKernel compiled(kernel, cache);
  lock.lock();
  return kernels.try_emplace(key, std::move(compiled)).first->second;
}

GpuKernel::GpuKernel(const Kernel& kernel, const KernelCache& cache)
    : kernel_(kernel), phases_(phase_count(kernel)), function_(load(kernel, cache)) {}

int64_t GpuKernel::point_count(std::optional<uint32_t> loop, std::span<const Slot> slots) const {
  int64_t count = 1;
  for (const Index& extent : extents_in(kernel_, loop))
    count *= extent.is_slot ? slots[extent.value].integer : extent.value;
  return count;
}

/// As many as fill the GPU, if the longest loop has work for them.
int64_t GpuKernel::part_count(int64_t threads, std::span<const Slot> slots) const {
  int64_t trips = 0;
  for (uint32_t loop = 0; loop < kernel_.loops.size(); ++loop)
    trips = std::max(trips, point_count(loop, slots) / kernel_.team / std::max(kernel_.lanes, 1U));
  int64_t parts =
      std::min({resident_threads / threads, trips / least_trips_for_a_part, most_parts});
  while (parts * parts > trips * kernel_.team) parts /= 2;
  return std::max<int64_t>(parts, 1);
}

void GpuKernel::enqueue(cuda::Stream& stream, std::span<const Slot> slots) const {
  const int64_t points = point_count(std::nullopt, slots);
  const int64_t threads = kernel_.loops.empty()
                              ? ceil_div<int64_t>(points, std::max(kernel_.lanes, 1U))
                              : points * kernel_.team;
  const int64_t block =
      std::min<int64_t>(ceil_div<int64_t>(threads, warp_threads) * warp_threads, block_threads);
  cuda::KernelLaunch launch{
      .function = function_,
      .blocks_x = static_cast<unsigned>(std::min(ceil_div(threads, block), most_blocks)),
      .blocks_y = 1,
      .threads = static_cast<unsigned>(block)};
  for (const Slot& slot : slots) launch.arguments.push_back(slot.integer);
  if (!kernel_.splits_loops) return stream.enqueue(std::move(launch));

  launch.blocks_y = part_count(threads, slots);
  const Buffer partials(sizeof(Slot) * kernel_.reductions.size() * launch.blocks_y * points,
                        &stream);
  launch.arguments.insert(launch.arguments.end(), {reinterpret_cast<intptr_t>(partials.data()), 0});
  for (; launch.arguments.back() < phases_; ++launch.arguments.back()) stream.enqueue(launch);
}

}  // namespace relight
