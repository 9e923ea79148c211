#pragma once

#include <optional>

#include "compiler/ir/graph.h"
#include "compiler/ir/speculation.h"

namespace relight {

/// Where the value stands in the graph's arguments, if it is one or an item of one at constant
/// indices. The program may have changed a list before it took the item, so this is only a guess.
std::optional<ArgumentProbe> probe_for(const Var* var);

}  // namespace relight
