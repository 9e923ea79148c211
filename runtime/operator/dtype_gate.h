#pragma once

#include "runtime/operator/operator.h"

namespace relight {

/// The dtype of a tensor, or of the first in a list, that is not computable.
std::optional<DType> uncomputable_dtype(const Value& value);

/// Whether the value is a complex tensor, or a list with one in it.
bool holds_complex(const Value& value);

/// Makes `op.run` hand calls with such dtypes to `op.run_complex` or `op.run_unsigned`, or refuse
/// them, so that no kernel needs to know of them. `op` must stay where it is.
void gate_uncomputable_calls(Operator& op);

/// Lets an operator's one kernel serve complex calls too.
Operator taking_complex(Operator op);

}  // namespace relight
