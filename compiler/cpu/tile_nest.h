#pragma once

#include "compiler/llvm/emitter.h"

namespace relight {

/// Emits the tasks from `begin` up to `end` of a kernel with `Tiles`. The emitter has its slots.
void emit_tasks(Emitter& emitter, const Kernel& kernel, llvm::Value* begin, llvm::Value* end);

}  // namespace relight
