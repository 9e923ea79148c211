#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Moves a tuple, a list, a view or an integer expression that only exits need into their blocks,
/// where it is built when a guard fails and not on every call.
void sink_into_exits(Editor& editor);

}  // namespace relight
