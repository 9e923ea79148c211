#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Whether an exit to `point`, which may be null, can ignore the node's effect. That is so for a
/// write to a temporary that was made behind the point, since the interpreter never sees that
/// memory.
bool can_be_ignored(const Node* node, const Node* point);

// A guard resumes at the earliest point from which no effect and no loop leads to it. The
// interpreter then repeats some pure work after an exit, but no guard needs the intermediates of
// that stretch, so they can all stay inside kernels.

/// Removes the resume points that no guard could ever use, as the effect before them is gone.
void prune_resume_points(Editor& editor);

/// Turns each `prim::Guard` into a `prim::BailOut` that holds the live values of its resume point,
/// and removes the resume points.
void bind_guards(Editor& editor);

/// Throws `std::logic_error` if an effect separates a guard from every resume point.
void verify_resume_points(const Graph& graph);

}  // namespace relight
