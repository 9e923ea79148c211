#pragma once

#include <cstddef>
#include <vector>

#include "tests/fake_cuda/controls.h"
#include "tests/fake_cuda/memory.h"
#include "tests/fake_cuda/ptx/kernel.h"

namespace fake_cuda {

/// A kernel, with its geometry and a copy of its arguments.
struct Launch {
  const Kernel& kernel;
  Dimensions grid;
  Dimensions block;
  std::vector<std::byte> parameters;
};

/// Checks the launch limits, and copies the values that `arguments` points to.
Launch prepare_launch(const Kernel& kernel, Dimensions grid, Dimensions block,
                      const void* const* arguments);

/// Runs the blocks one after another. Throws at the first fault. `traffic` may be null.
void run_kernel(const Launch& launch, DeviceMemory& memory, FakeCudaTraffic* traffic);

}  // namespace fake_cuda
