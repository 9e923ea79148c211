#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Lets numbers stay in the processor's registers. Reading a tensor's only element becomes a
/// `prim::Element` of the tensor that it is a view of, and each `Scalar` that follows from such
/// reads gets the type that it will have.
///
/// It must come after all passes that move nodes, as they do not know that an element is read.
/// Returns whether any view has lost a use.
bool unbox_numbers(Editor& editor);

/// A trace wraps each size in a tensor, only to read it back. This gives the readers the integer.
void unwrap_integers(Editor& editor, Node* node);

}  // namespace relight
