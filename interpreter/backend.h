#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "compiler/kernel/kernel.h"
#include "compiler/kernel/panels.h"
#include "runtime/tensor.h"

namespace relight {

class GpuKernel;

using CompiledKernel = std::variant<KernelFunction, const GpuKernel*>;

/// Where optimized code keeps its tensors, and how it gets its kernels.
struct Backend {
  Device device = Device::cpu;
  /// Null for the host's memory.
  cuda::Stream* stream = nullptr;
  std::function<CompiledKernel(const Kernel&)> compile;
  /// For one compilation at a time.
  std::shared_ptr<PanelCache> panels = std::make_shared<PanelCache>();
};

}  // namespace relight
