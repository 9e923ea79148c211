#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "interpreter/module.h"

namespace relight {

/// Some tests are linked into `gpu_tests` too, whose `main` sets this.
inline Device tested_device = Device::cpu;

/// The CUDA toolkit's folder, which need not exist.
inline std::string cuda_home() {
  const char* home = std::getenv("CUDA_HOME");
  return home != nullptr ? home : "/usr/local/cuda";
}

/// With the arguments moved to the module's device, where they stay.
inline Value call_forward(Module& module, const std::vector<Value>& arguments,
                          CallStats* stats = nullptr) {
  for (const Value& argument : arguments) module.move_to_device(argument);
  return module.call("forward", arguments, stats);
}

}  // namespace relight
