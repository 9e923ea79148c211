#pragma once

#include "compiler/ir/graph.h"

namespace relight {

inline bool uses_tape(const Node* node) {
  return node->op() != nullptr && node->op()->traits.uses_tape;
}

/// Whether any node of the graph reads or changes the tape.
bool uses_tape(const Graph& graph);

/// Makes a graph that computes no gradient run as under `torch.no_grad()`, where no tensor requires
/// one. It then needs no tape. Returns whether the graph changed.
bool remove_needless_tape_operators(Graph& graph);

}  // namespace relight
