#pragma once

#include <string>

#include "compiler/kernel/kernel.h"
#include "compiler/target/target.h"

namespace llvm {
class Module;
class Value;
}  // namespace llvm

namespace relight {

class Emitter;

/// Emits what a `KernelFunction` does, where the emitter stands and with its slots.
void emit_points(Emitter& emitter, const Kernel& kernel, llvm::Value* begin, llvm::Value* end);

/// Adds `kernel` to `module` as a `KernelFunction`. Each step is computed in the
/// outermost loop that it can be, and as a scalar unless it varies along the vectors. No byte is
/// touched but the elements of the points that are run.
void emit_loop_nest(const Kernel& kernel, const Target& target, const std::string& name,
                    llvm::Module& module);

}  // namespace relight
