#pragma once

#include <vector>

#include "compiler/frontend/source_error.h"
#include "compiler/frontend/syntax.h"

namespace relight::frontend {

FileSyntax parse_file(const SourcePtr& source);

/// A function's statements without its `def`, as a composite operator has them.
std::vector<Statement> parse_function_body(const SourcePtr& source);

}  // namespace relight::frontend
