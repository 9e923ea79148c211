#pragma once

#include <memory>
#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

/// The resume points of an instrumented baseline graph, by index.
std::vector<const Node*> resume_points(const Graph& baseline);

/// Cuts from the baseline graph all that follows a resume point, as a graph whose parameters are
/// the point's operands: the rest of its block; after a branch, what follows that; in a loop, the
/// rest of this iteration and then a loop over the remaining ones; and so on outward.
///
/// The copy keeps the baseline's resume points and profile sites. It can thus be optimized like any
/// other graph, and its exits too lead to continuations of the baseline.
std::unique_ptr<Graph> build_continuation(const Node* resume_point);

}  // namespace relight
