#pragma once

#include "interpreter/bytecode/bytecode.h"
#include "interpreter/bytecode/memory_plan.h"

namespace relight {

/// Finishes bytecode for a GPU. It moves the tensors that folding made to the device, prepares the
/// stretches, and loads all the kernels, sequences and loops as one module.
void link_for_gpu(Bytecode& code, const Graph& graph, const MemoryPlan& memory,
                  const Backend& backend);

/// Whether one block does a launch's work in about the time that a grid of its own would take to
/// start.
bool suits_one_block(const Launch& launch);
/// The most steps, over all its points, of such a launch.
inline constexpr int64_t most_steps_in_one_block = int64_t{1} << 19;

}  // namespace relight
