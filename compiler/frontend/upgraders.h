#pragma once

// A few operators have changed their meaning. An archive's format version says which it intends.

#include <string_view>
#include <vector>

#include "runtime/operator/operator.h"

namespace relight::frontend {

/// The composites that stand in for overloads of the operator in an archive of this version.
std::vector<const Operator*> upgraders(std::string_view name, int format_version);

}  // namespace relight::frontend
