#pragma once

#include "runtime/operator/operator.h"

namespace relight {

/// Whether the value is a complex tensor, or a list with one in it.
bool holds_complex(const Value& value);

/// Makes `op.run` hand complex calls to `op.run_complex` or refuse them, so that no kernel needs to
/// know of them. `op` must stay where it is.
void gate_complex_calls(Operator& op);

/// For an operator whose one kernel serves both kinds of call.
Operator taking_complex(Operator op);

}  // namespace relight
