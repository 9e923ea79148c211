#pragma once

#include "interpreter/bytecode/interpreter.h"
#include "runtime/autograd/tape.h"

namespace relight {

/// Has the interpreter run what a tape applies, as a part of the call that `outer` belongs to.
Tape::Apply interpret_derivatives(const Context& outer);

}  // namespace relight
