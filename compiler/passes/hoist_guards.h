#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Moves a guard that each iteration of a loop would answer alike in front of the loop, where it
/// takes the resume point of that place. If the loop then runs zero times, the guard may fail
/// needlessly, so one whose site has been blamed stays. Guards inside branches stay too.
/// Requires: guards are not bound yet.
void hoist_guards(Editor& editor);

}  // namespace relight
