#pragma once

// A loop that collects one tensor in each iteration, for a `stack` or a `cat` behind it, can write
// each into its place in the result at once. It then needs no list, and no tensor for each part.

#include "compiler/passes/editor.h"

namespace relight {

/// Turns the `append` of such a loop into a `relight::append_part`, if nothing could tell its item
/// from a copy. Only the baseline graph shows that, as it alone has all the paths.
void mark_appended_parts(Graph& baseline);

/// Replaces the lists that were marked, where the number and the layout of their parts are known in
/// front of the loop. An exit gets a list of copies of the parts so far.
/// Requires: shapes are inferred, and guards are not bound yet.
void join_in_place(Editor& editor);

}  // namespace relight
