#pragma once

// Where the outputs of fusion groups live.
//
// One that only kernels read is a bare buffer in the call's arena, as all scratch is, and buffers
// serve one temporary after another. Any other is a tensor that owns its memory. So nothing in the
// arena can be reached from an operator, a container, a result or an exit.
//
// On a GPU every output is a tensor, and a check of indices has a plan like that of a group.

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/kernel/plan.h"
#include "interpreter/bytecode/backend.h"
#include "interpreter/bytecode/lifetimes.h"

namespace relight {

struct PlannedGroup {
  GroupPlan plan;
  /// The arena's buffer for each input and each output that has one, and for each scratch.
  std::vector<std::optional<uint32_t>> input_buffers;
  std::vector<std::optional<uint32_t>> output_buffers;
  std::vector<uint32_t> scratch_buffers;
  /// Each output's donor, if it has one: an input of the same layout that dies here, inside a loop.
  /// Unless something else still refers to that tensor, it becomes the output of the next
  /// iteration.
  std::vector<const Var*> donors;
};

struct MemoryPlan {
  std::unordered_map<const Node*, PlannedGroup> groups;
  std::unordered_map<const Var*, uint32_t> buffer_of;
  uint32_t buffer_count = 0;
};

/// The tensor of a constant that the optimizer made, and null for any other node.
const Tensor* folded_tensor(const Node* node);

/// A graph can be planned only once, as it loses the folded tensors that packed copies stand in
/// for.
MemoryPlan plan_memory(const Graph& graph, const Lifetimes& lifetimes, const Backend& backend);

}  // namespace relight
