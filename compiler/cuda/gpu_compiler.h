#pragma once

#include "compiler/cache/kernel_cache.h"
#include "compiler/kernel/kernel.h"
#include "runtime/cuda/gpu_kernel.h"

namespace relight {

/// Equal kernels are compiled once, and stay loaded until the process ends. Any thread may call it.
const cuda::GpuKernel& compile_for_gpu(const Kernel& kernel, const KernelCache& cache = {});

}  // namespace relight
