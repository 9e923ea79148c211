#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Gives an operator that runs on a GPU copies of its operands that are on the CPU, so that it can
/// fuse. A single number becomes part of the kernel, and a constant is copied once.
void place_operands(Editor& editor, Node* node);

}  // namespace relight
