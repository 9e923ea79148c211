#pragma once

// All that the interpreter knows of the code generators.

#include <functional>
#include <memory>
#include <variant>

#include "compiler/cache/kernel_cache.h"
#include "compiler/kernel/kernel.h"
#include "compiler/region/region.h"
#include "compiler/target/target.h"

namespace relight {

namespace cuda {
class GpuKernel;
}
class ConstantPool;

/// A CPU's kernel stays loaded while somebody holds it, but no longer than its back end lives.
using CompiledKernel = std::variant<std::shared_ptr<const KernelFunction>, const cuda::GpuKernel*>;

/// Where optimized code keeps its tensors, and how it gets its kernels.
struct Backend {
  Target target = Target::host();
  /// The stream on whose GPU the tensors are, or null for the host's memory.
  cuda::Stream* stream = nullptr;
  /// For a CPU, one thread at a time calls this and `release_unused`.
  std::function<CompiledKernel(const Kernel&)> compile;
  /// Is empty where loops are not to become machine code. The same thread calls it.
  std::function<std::shared_ptr<const RegionFunction>(const Region&)> compile_region;
  /// Whether a `GuardStress` is to be asked about each guard that holds.
  bool stresses_guards = false;
  /// Frees the kernels and the constants that no code holds any more.
  std::function<void()> release_unused = [] {};
  /// The packed weights that compilations share, or null where they share none.
  std::shared_ptr<ConstantPool> constants;
};

/// The back end for the target's device. Only a GPU has a stream.
Backend make_backend(const Target& target, const KernelCache& cache = {},
                     cuda::Stream* stream = nullptr);

}  // namespace relight
