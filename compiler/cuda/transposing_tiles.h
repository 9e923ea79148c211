#pragma once

#include "compiler/cuda/threads.h"

namespace relight {

/// Emits a kernel with `BlockTiles` and no loop. A warp reads the transposed inputs along a tile's
/// rows, and does all else along its columns, so that each access covers whole sectors.
void emit_transposing_tiles(GpuEmitter& emitter, const Kernel& kernel);

}  // namespace relight
