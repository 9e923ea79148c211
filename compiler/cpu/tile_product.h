#pragma once

#include "compiler/cpu/task.h"

namespace relight {

/// Emits one of a task's dot products, a tile at a time. Returns the buffer that has its sums.
llvm::Value* emit_tile_product(const Task& task, const Reduction& dot);

}  // namespace relight
