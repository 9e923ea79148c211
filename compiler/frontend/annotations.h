#pragma once

#include "compiler/frontend/definitions.h"

namespace relight::frontend {

/// The type that an expression such as `Optional[List[int]]` names.
TypePtr resolve_type(Definitions& definitions, const File& file, const Expression& annotation);

/// The 2 of `BroadcastingList2[int]`, which takes one int for a list of two, or 0 for any other
/// annotation.
int64_t broadcast_length(const Expression& annotation);

}  // namespace relight::frontend
