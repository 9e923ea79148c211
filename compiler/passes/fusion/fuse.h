#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Gathers pointwise operators, reductions, gathers, concatenations, views of their results and
/// writes into fusion groups.
///
/// Such a node is put off until something else needs its value, or is about to write what it reads.
/// All that is due by then and fits the same loops becomes one group, whether it is connected or
/// not. An operand is stored instead where `DeferredValues` finds that cheaper. Nodes only ever
/// move down, so none passes a guard that it relies on, and a write passes nothing that could tell.
///
/// Requires: guards are bound, and views are collapsed.
/// Keeps: the order of effects and of errors, and the layout of every value that leaves a group.
void fuse(Editor& editor);

}  // namespace relight
