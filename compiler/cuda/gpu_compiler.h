#pragma once

#include <memory>

#include "compiler/cache/kernel_cache.h"
#include "compiler/region/gpu_program.h"
#include "runtime/cuda/code.h"
#include "runtime/cuda/gpu_kernel.h"

namespace relight {

/// Loads the program as one module. Equal programs share theirs, which is unloaded some time after
/// its last use. Any thread may call it.
std::shared_ptr<const cuda::Code> compile_for_gpu(const cuda::Gpu& gpu, const GpuProgram& program,
                                                  const KernelCache& cache = {});

cuda::KernelShape shape_of(const Kernel& kernel);

}  // namespace relight
