#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tests/fake_cuda/memory.h"
#include "tests/fake_cuda/ptx/kernel.h"

namespace fake_cuda {

/// Loaded PTX: its kernels, decoded, and its global variables, in device memory.
class Module {
 public:
  /// Refuses text that it does not fully understand, and a target above `capability`.
  Module(std::string text, int capability, DeviceMemory& memory);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const Kernel& kernel(std::string_view name) const;

 private:
  const std::string text_;
  std::map<std::string_view, Kernel> kernels_;
};

}  // namespace fake_cuda
