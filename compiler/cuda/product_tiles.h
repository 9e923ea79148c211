#pragma once

#include "compiler/cuda/threads.h"

namespace relight {

/// Emits a kernel with `BlockTiles` and dot products. A block computes each factor once for a tile,
/// whatever formula that is. So a convolution reads its windows and their padding in place.
void emit_product_tiles(GpuEmitter& emitter, const Kernel& kernel);

}  // namespace relight
