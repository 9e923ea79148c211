#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Replaces a loop whose trip count is a small constant by copies of its body. The resume points in
/// each copy then have a constant counter, and still lead into the baseline's loop.
void unroll_loops(Editor& editor, Node* node);

/// Does so only for a loop that runs once, as that of `einsum` mostly does. No graph grows by it.
void unroll_single_iterations(Editor& editor, Node* node);

}  // namespace relight
