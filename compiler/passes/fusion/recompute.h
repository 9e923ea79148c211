#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Computes a cheap value again for a later kernel, where that saves storing it meanwhile. A
/// backward pass reads many values of the forward pass, such as the rows that were gathered for
/// each edge. Requires: views have been lowered. No pass may merge equal nodes afterwards.
void recompute_cheap_values(Editor& editor);

}  // namespace relight
