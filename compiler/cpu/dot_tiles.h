#pragma once

#include "compiler/cpu/task.h"

namespace relight {

/// Sums one dot product for a task whose tiles run along their terms, into a buffer that it
/// returns.
llvm::Value* emit_dot_tiles(const Task& task, const Reduction& dot);

}  // namespace relight
