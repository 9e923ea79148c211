#pragma once

#include "compiler/ir/graph.h"

namespace relight {

/// Checks that each node has the operands, outputs and blocks of its kind, and that definitions
/// dominate their uses. Fails with an `Error`, as the graph may be a user's text.
void verify_structure(const Graph& graph);

}  // namespace relight
