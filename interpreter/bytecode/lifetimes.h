#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

/// The variable whose register this one shares, as its node only passes a value on.
const Var* holder(const Var* var);

/// When each holder is needed for the last time. Constants have no lifetime.
struct Lifetimes {
  explicit Lifetimes(const Graph& graph);

  /// The variables that die at each node. A variable dies in the block that defines it, and without
  /// uses at its definition.
  std::vector<std::vector<const Var*>> dying_at;
  /// Whether each variable is needed inside a block of the node at which it dies.
  std::vector<bool> is_used_inside;
};

}  // namespace relight
