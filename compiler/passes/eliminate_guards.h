#pragma once

#include "compiler/passes/worklist.h"

namespace relight {

/// Removes a guard that its operand's fact or a dominating guard implies. A guard on constancy
/// joins an earlier one, out of branches and loops too, unless something of the model's may be
/// written between them.
Rule eliminate_guards();

/// Finds the guards that `eliminate_guards` would remove, and keeps them as assertions.
Rule assert_implied_guards();

}  // namespace relight
