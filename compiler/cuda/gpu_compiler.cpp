#include "compiler/cuda/gpu_compiler.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "compiler/cuda/grid.h"
#include "compiler/cuda/ptx.h"
#include "runtime/cuda/stream.h"

namespace relight {
namespace {

cuda::FunctionHandle load(const Kernel& kernel, const KernelCache& cache) {
  const cuda::Gpu& gpu = cuda::Gpu::get();
  const std::string key = fmt::format("sm_{} with {}\n{}", gpu.compute_capability(),
                                      cuda::cuda_home(), print_kernel(kernel));
  const auto generate = [&] { return emit_ptx({&kernel, 1}, gpu.compute_capability()); };
  return gpu.load(cache.get(key, generate), "kernel_0");
}

cuda::PointCount count_of(std::span<const Index> extents) {
  cuda::PointCount count;
  for (const Index& extent : extents) {
    if (extent.is_slot) {
      count.slots.push_back(extent.value);
    } else {
      count.constant *= extent.value;
    }
  }
  return count;
}

cuda::KernelShape shape_of(const Kernel& kernel) {
  cuda::KernelShape shape = {.points = count_of(kernel.axes),
                             .lanes = std::max(kernel.lanes, 1U),
                             .team = kernel.team,
                             .warp_threads = warp_threads,
                             .block_threads = block_threads,
                             .splits_loops = kernel.splits_loops,
                             .phases = phase_count(kernel),
                             .reductions = std::ssize(kernel.reductions)};
  for (const auto& loop : kernel.loops) shape.loops.push_back(count_of(loop.extents));
  return shape;
}

}  // namespace

const cuda::GpuKernel& compile_for_gpu(const Kernel& kernel, const KernelCache& cache) {
  static std::mutex mutex;
  static auto& kernels = *new std::unordered_map<std::string, cuda::GpuKernel>();
  const std::string key = print_kernel(kernel);
  std::unique_lock lock(mutex);
  if (const auto found = kernels.find(key); found != kernels.end()) return found->second;
  // A call must not wait for what the background thread is compiling.
  lock.unlock();
  cuda::GpuKernel compiled(load(kernel, cache), shape_of(kernel));
  lock.lock();
  return kernels.try_emplace(key, std::move(compiled)).first->second;
}

}  // namespace relight
