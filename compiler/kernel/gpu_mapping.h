// How a GPU's threads share a kernel. Any choice is right for any sizes, so the typical ones
// decide.
#pragma once

#include "compiler/kernel/plan.h"

namespace relight {

/// The typical number of points in a loop, or else in the axes.
int64_t typical_points(const Launch& launch, std::optional<uint32_t> loop);
int64_t typical_extent(const Launch& launch, Index extent);

/// Chooses for a grid of its own: its lanes, its teams, and whether it splits its loops.
void map_to_grid(Launch& launch);

/// The kernel as one block of so many threads runs it, between others.
Kernel mapped_to_block(const Launch& launch, uint32_t threads);

}  // namespace relight
