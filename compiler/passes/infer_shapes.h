#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Gives the results of a call the facts that its shape function finds, and a branch's those that
/// both blocks agree on. A query whose answer is known is replaced by it. Whatever the shape
/// function assumed about symbols is guarded in front of the call. Keeps: no fact about a tensor
/// that may be reshaped in place, under any name.
void infer_shapes(Editor& editor, Node* node);

/// Replaces a query whose answer is known, and infers nothing else. In a graph without facts, it
/// settles what static types decide.
void fold_queries(Editor& editor, Node* node);

}  // namespace relight
