#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// A view that merges two dimensions of a contraction's result, as a grouped convolution does with
/// its groups and their filters, would cut off the epilogue. This moves it behind the pointwise
/// operators that follow, as long as their other operands are constants.
/// Requires: views are lowered.
void sink_merges(Editor& editor);

}  // namespace relight
