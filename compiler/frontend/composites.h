#pragma once

#include "compiler/frontend/emitter.h"

namespace relight::frontend {

/// The body of a built-in composite operator, compiled once for its schema's types. Any thread may
/// ask for it.
const Compiled& compiled_composite(const Operator& op);

/// Replaces each call of a composite operator by its body, for graphs that were not made of source.
void inline_composites(Graph& graph);

}  // namespace relight::frontend
