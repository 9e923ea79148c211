#pragma once

#include "compiler/kernel/plan.h"

namespace relight {

/// Gives tiles for a GPU's blocks, if the launch is a product or a transposition that gains by
/// them.
std::optional<BlockTiles> choose_block_tiles(const Launch& launch, const Target& target);

/// The inputs that a transposing kernel passes through shared memory. They are dense along its
/// rows, and not along its columns.
std::vector<uint32_t> transposed_inputs(const Kernel& kernel, size_t row_axis);

}  // namespace relight
