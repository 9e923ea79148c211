#pragma once

// How wide the CPU's vectors are, and how far its loops are unrolled.

#include <span>

#include "compiler/kernel/kernel.h"
#include "compiler/llvm/action_order.h"
#include "compiler/target/target.h"

namespace relight {

/// Chooses the vectors along the last axis of a kernel that does not vectorize its loops.
VectorCover choose_axis_cover(const Kernel& kernel, std::span<const Placement> placements,
                              const Target& target);

/// Chooses the vectors along the loop of a pass that no other vectors enclose.
Traversal choose_vector_traversal(const Kernel& kernel, const LoopPass& pass, const Target& target);

/// Chooses how far to unroll a pass that stands inside vectors of `lanes` points of the last axis.
Traversal choose_unrolled_traversal(const Kernel& kernel, const LoopPass& pass, int64_t lanes,
                                    const Target& target);

}  // namespace relight
