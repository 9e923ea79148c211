#pragma once

#include "compiler/ir/graph.h"

namespace relight::frontend {

/// A quantized activation is a float32 tensor, and its scale, zero point and dtype travel beside it
/// as a value of their own: its *grid*.
///
/// Removes each `relight::with_grid`, and answers each `relight::grid_of` and `relight::grid_near`.
/// As in PyTorch, the result of an ordinary operator has the grid of its first quantized operand.
/// No grid passes through an attribute or a dict. The answer is then `None`, and the asking
/// operator works on the floats.
void connect_grids(Graph& graph);

}  // namespace relight::frontend
