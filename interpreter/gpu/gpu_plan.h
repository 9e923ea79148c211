#pragma once

#include <unordered_set>

#include "interpreter/bytecode/memory_plan.h"

namespace relight {

/// What the assembler must know of an optimized graph for a GPU.
struct GpuPlan {
  using Nodes = std::unordered_set<const Node*>;

  /// The nodes that write only what nobody can see if the call fails. They need not wait to learn
  /// of a bad index.
  Nodes private_effects;
  /// The first and the last node of each stretch, which are in one block.
  Nodes stretch_starts;
  Nodes stretch_ends;
};

GpuPlan plan_for_gpu(const Graph& graph, const MemoryPlan& memory, const Backend& backend);

}  // namespace relight
