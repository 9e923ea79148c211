#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Gathers pointwise operators, views of their results and concatenations into fusion groups.
///
/// Such a node is put off until something else needs its value, or is about to write what it reads.
/// All that is due by then and has the same shape becomes one group, whether it is connected or
/// not. Nodes only ever move down, so none passes a guard that it relies on.
///
/// Requires: guards are bound, and views are collapsed.
/// Keeps: the order of effects and of errors, and the layout of every value that leaves a group.
void fuse(Editor& editor);

}  // namespace relight
