#pragma once

#include "compiler/passes/worklist.h"

namespace relight {

/// Replaces a pure node by an equal one that dominates it, if no operand is written between them.
/// Two fresh results become one only if neither is written, after an exit too, and the program
/// cannot tell from what escapes that they share their memory.
Rule eliminate_common_subexpressions();

/// Merges only the reads of one attribute or item. Equal results of other operators may differ in
/// their history.
Rule eliminate_repeated_fetches();

}  // namespace relight
