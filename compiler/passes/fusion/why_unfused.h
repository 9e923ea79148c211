#pragma once

#include <string_view>

#include "compiler/ir/graph.h"

namespace relight {

/// Tells a user why a call of a tensor operator in an optimized graph runs by itself.
std::string_view why_unfused(const Node* call);

}  // namespace relight
