#pragma once

#include "compiler/frontend/definitions.h"

namespace relight::frontend {

/// The type that an expression such as `Optional[List[int]]` names.
TypePtr resolve_type(Definitions& definitions, const File& file, const Expression& annotation);

}  // namespace relight::frontend
