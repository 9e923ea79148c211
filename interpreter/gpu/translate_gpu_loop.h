#pragma once

#include <optional>
#include <utility>

#include "compiler/region/gpu_program.h"
#include "interpreter/gpu/gpu_loop.h"
#include "interpreter/native/loop_source.h"
#include "interpreter/native/register_flow.h"

namespace relight {

/// Gives the loop, which has no function yet, and the kernel for that. Gives nothing unless one
/// block can run the loop.
///
/// The kernel raises no error and takes no exit itself: where one is due, it leaves, and the
/// interpreter runs that instruction again.
std::optional<std::pair<GpuLoop, BlockLoop>> translate_gpu_loop(const LoopSource& loop,
                                                                std::span<const RegisterSet> live,
                                                                const Backend& backend);

}  // namespace relight
