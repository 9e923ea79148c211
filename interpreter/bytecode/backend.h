#pragma once

// All that the interpreter knows of the code generators.

#include <functional>
#include <memory>

#include "compiler/cache/kernel_cache.h"
#include "compiler/kernel/kernel.h"
#include "compiler/region/gpu_program.h"
#include "compiler/target/target.h"
#include "runtime/cuda/gpu_kernel.h"

namespace relight {

class ConstantPool;

/// A CPU's kernel stays loaded while somebody holds it, but no longer than its back end lives.
using CompiledKernel = std::shared_ptr<const KernelFunction>;

/// Where optimized code keeps its tensors, and how it gets its kernels.
struct Backend {
  Target target = Target::host();
  /// The stream on whose GPU the tensors are, or null for the host's memory.
  cuda::Stream* stream = nullptr;
  /// Only a CPU has this. One thread at a time calls it and `release_unused`.
  std::function<CompiledKernel(const Kernel&)> compile;
  /// Is empty where loops are not to become machine code. The same thread calls it.
  std::function<std::shared_ptr<const RegionFunction>(const Region&)> compile_region;
  /// Only a GPU has these. Any thread may call them.
  std::function<std::shared_ptr<const cuda::Code>(const GpuProgram&)> compile_program;
  cuda::KernelShape (*shape_of)(const Kernel&) = nullptr;
  /// Whether code for a GPU records its launches, and replays them.
  bool replays = false;
  /// Whether a `GuardStress` is to be asked about each guard that holds.
  bool stresses_guards = false;
  /// Frees the kernels and the constants that no code holds any more.
  std::function<void()> release_unused = [] {};
  /// The packed weights that compilations share, or null where they share none.
  std::shared_ptr<ConstantPool> constants;
};

/// Is false in the small build, whose back ends compile nothing.
bool can_generate_code();

/// The back end for the target's device. Only a GPU has a stream.
Backend make_backend(const Target& target, const KernelCache& cache = {},
                     cuda::Stream* stream = nullptr);

}  // namespace relight
