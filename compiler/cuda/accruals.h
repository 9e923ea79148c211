// Stores that take what is there already into account, where several threads share their loop.
#pragma once

#include <span>

#include "compiler/cuda/sweep.h"
#include "compiler/cuda/threads.h"
#include "compiler/llvm/action_order.h"

namespace relight {

/// Combines the point's value into an output of 32 or 64 bits, which other threads may be doing
/// too.
void accrue_atomically(GpuEmitter& emitter, const Kernel& kernel, uint32_t output,
                       const Cursor& at);

/// Runs the loop of a scan with a whole warp, 32 points at a time.
void scan_in_warp(GpuEmitter& emitter, const Kernel& kernel, Sweep& sweep, llvm::Value* lane);

}  // namespace relight
