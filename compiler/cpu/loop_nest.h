#pragma once

#include <cstdint>
#include <string>

#include "compiler/kernel/kernel.h"

namespace llvm {
class Module;
}

namespace relight {

/// Adds `kernel` to `module` as a `KernelFunction`, with vectors along the innermost axis. Each
/// step is computed in the outermost loop that it can be, and as a scalar outside the innermost.
/// No byte is touched but the elements of the points that are run.
void emit_loop_nest(const Kernel& kernel, const std::string& name, int64_t register_bytes,
                    llvm::Module& module);

}  // namespace relight
