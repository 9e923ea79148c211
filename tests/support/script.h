#pragma once

#include <string>
#include <utility>
#include <vector>

#include "interpreter/module/module.h"

namespace relight {

/// Runs `forward` of TorchScript source or IR text in the interpreter.
inline Value run_script(std::string source, std::vector<Value> arguments = {}) {
  Module module(Source{"test.py", std::move(source)}, {.jit = JitMode::off});
  return module.call("forward", std::move(arguments));
}

}  // namespace relight
