#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Sees through tuples and lists that are made in the graph: unpacks them, and carries out at
/// compile time any operator that only moves their items about, `append` on a private list
/// included. A list of literals that is never written and does not escape becomes a constant.
void eliminate_containers(Editor& editor, Node* node);

}  // namespace relight
