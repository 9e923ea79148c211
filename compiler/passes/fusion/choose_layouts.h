#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Carries a convolution's channels-last layout from kernel to kernel. A value that only kernels
/// read may lie in memory in any order, so the one that a core's vectors run along is put
/// innermost, in its result and in whatever is computed from that.
///
/// Requires: fusion, and no unused views.
/// Keeps: the layout of every value that an operator, a result or an exit can see.
void choose_layouts(Editor& editor);

}  // namespace relight
