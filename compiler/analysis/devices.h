// Which tensors of a program for a GPU are on the CPU instead. In any other program, none counts as
// that.
#pragma once

#include <optional>

#include "compiler/ir/graph.h"

namespace relight {

inline bool is_on_host(const Var* var) {
  return var->layout() != nullptr && var->layout()->is_on_host;
}

/// Whether the call's results will be on the CPU. Gives nothing where that depends on a tensor of
/// which nothing is known.
std::optional<bool> runs_on_host(const Node* call);

/// Whether an operand, a part of a list that is one, or a result is on the CPU.
bool touches_host(const Node* node);

}  // namespace relight
