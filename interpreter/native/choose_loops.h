#pragma once

#include "interpreter/bytecode/bytecode.h"

namespace relight {

/// Gives machine code to the outermost loops that gain from it, and points their instructions to
/// it.
void compile_native_loops(Bytecode& code, const MemoryPlan& memory, const Backend& backend);

}  // namespace relight
