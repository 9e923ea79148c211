// A kernel on a GPU's threads, which is right for any number of them.
//
// The teams of the grid's x dimension stride over the points.
//
// A kernel that splits its loops deals each point's loops out over the y dimension too, and is
// launched once for each of its *phases*. In phase N, the Nth pass with reductions runs, and leaves
// partial totals in memory for the later phases to combine. Two slots behind the kernel's own give
// that memory, with 8 bytes for each reduction, part and point, and the phase.
#pragma once

#include "compiler/cuda/sweep.h"
#include "compiler/cuda/threads.h"

namespace relight {

inline constexpr size_t split_parameters = 2;

/// `threads` has this thread's number among all that share the kernel, and their count.
void emit_grid(GpuEmitter& emitter, const Kernel& kernel, Share threads);

/// 1 unless the kernel splits its loops.
int phase_count(const Kernel& kernel);

}  // namespace relight
