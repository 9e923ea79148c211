#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

/// The values that the rest of the program needs from before each resume point, in the order of
/// their ids. That includes the counter and the trip limit of each loop around it, and leaves out
/// constants. The resume points have no operands yet.
std::unordered_map<const Node*, std::vector<Var*>> live_at_resume_points(const Graph& graph);

}  // namespace relight
