#pragma once

#include "runtime/operator/operator.h"

namespace relight {

/// Does what an operator on one or two numbers does, and cannot fail on numbers of its types. An
/// operator with one argument gets it twice.
using ScalarFunction = void (*)(Value& result, const Value& a, const Value& b);

/// Null unless the operator is among the commonest, whose generic call would be most of their
/// cost. `last_argument` is null unless that argument is a constant.
ScalarFunction find_scalar_function(const Operator& op, const Value* last_argument);

}  // namespace relight
