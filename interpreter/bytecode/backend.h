#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "compiler/kernel/kernel.h"
#include "runtime/tensor.h"

namespace relight {

class ConstantPool;
class GpuKernel;

/// A CPU's kernel stays loaded while somebody holds it.
using CompiledKernel = std::variant<std::shared_ptr<const KernelFunction>, const GpuKernel*>;

/// Where optimized code keeps its tensors, and how it gets its kernels.
struct Backend {
  Device device = Device::cpu;
  /// Null for the host's memory.
  cuda::Stream* stream = nullptr;
  std::function<CompiledKernel(const Kernel&)> compile;
  /// Null where compilations share no constants.
  ConstantPool* constants = nullptr;
};

}  // namespace relight
