#pragma once

#include <vector>

#include "interpreter/module/module.h"
#include "runtime/cuda/library.h"

namespace relight {

/// Some tests are linked into `gpu_tests` too, whose `main` sets this.
inline Device tested_device = Device::cpu;

using cuda::cuda_home;

/// With the arguments moved to the module's device, where they stay.
inline Value call_forward(Module& module, const std::vector<Value>& arguments,
                          CallStats* stats = nullptr) {
  for (const Value& argument : arguments) module.move_to_device(argument);
  return module.call("forward", arguments, stats);
}

}  // namespace relight
