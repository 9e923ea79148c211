#pragma once

// How wide the CPU's vectors are, and how far its loops are unrolled.

#include <span>

#include "compiler/kernel/kernel.h"
#include "compiler/llvm/action_order.h"

namespace relight {

/// For the last axis of a kernel that does not vectorize its loops.
VectorCover choose_axis_tiling(const Kernel& kernel, std::span<const Placement> placements);

/// For a pass that no vector encloses, and that so has vectors along its own loop.
Traversal choose_vector_traversal(const Kernel& kernel, const LoopPass& pass);

/// For a pass inside vectors of `lanes` points of the last axis.
Traversal choose_unrolled_traversal(const Kernel& kernel, const LoopPass& pass, int64_t lanes);

}  // namespace relight
