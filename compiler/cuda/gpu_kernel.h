#pragma once

#include <cstdint>
#include <span>

#include "compiler/cache/kernel_cache.h"
#include "compiler/kernel/kernel.h"
#include "runtime/cuda/driver.h"

namespace relight {

namespace cuda {
class Stream;
}  // namespace cuda

/// A kernel that the driver has loaded.
class GpuKernel {
 public:
  /// Equal kernels are compiled once, and stay until the process ends. Any thread may call it.
  static const GpuKernel& get(const Kernel& kernel, const KernelCache& cache = {});

  /// Queues the launches for all points, on a grid that suits the extents in the slots.
  void enqueue(cuda::Stream& stream, std::span<const Slot> slots) const;

 private:
  GpuKernel(const Kernel& kernel, const KernelCache& cache);

  int64_t point_count(std::optional<uint32_t> loop, std::span<const Slot> slots) const;
  int64_t part_count(int64_t threads, std::span<const Slot> slots) const;

  Kernel kernel_;
  int phases_;
  cuda::FunctionHandle function_;
};

}  // namespace relight
