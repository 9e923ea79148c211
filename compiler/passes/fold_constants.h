#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Computes a call of literals, settles a cast or a type test that static types decide, and puts
/// the block that a constant condition picks in the place of its branch. Touches no tensor.
void fold_constants(Editor& editor, Node* node);

/// Reads an attribute of a constant object that has not been set since the model was loaded, and
/// likewise the items of such a list where a call reads them. A guard checks that it still has not.
/// Code that is reserved for one host's settings also reads the attributes among those.
void fold_attributes(Editor& editor, Node* node);

/// Computes a call of constant tensors, behind a guard that none of them has been written. The
/// result is shared by all calls, so it must have no writers and not escape, after an exit too.
/// Declines a result that is much larger than its operands.
void fold_tensors(Editor& editor, Node* node);

}  // namespace relight
