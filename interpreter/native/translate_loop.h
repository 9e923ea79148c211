#pragma once

#include <span>

#include "interpreter/native/loop_source.h"
#include "interpreter/native/register_flow.h"

namespace relight {

/// Compiles a loop. Its machine code raises no error and takes no exit itself: where one is due, it
/// leaves, and the interpreter runs that instruction again.
NativeLoop translate_loop(const LoopSource& loop, std::span<const RegisterSet> live,
                          const Backend& backend);

}  // namespace relight
