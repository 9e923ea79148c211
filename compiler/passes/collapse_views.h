#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Replaces each view whose layout is known by one `prim::View` of the tensor at the start of its
/// chain. The views in between, and the arithmetic on their bounds, are then dead. The
/// result of a write is replaced by its target, so that each tensor has one name.
///
/// Facts leave out the strides of dimensions of size 1. So a view of such a tensor from elsewhere
/// is also made the plain way, for those uses that could see them.
void collapse_views(Editor& editor, Node* node);

/// A `prim::View` with this layout, whose offset counts from the start of `base`.
Var* view_of(Builder& builder, Var* base, SymLayout layout);

}  // namespace relight
