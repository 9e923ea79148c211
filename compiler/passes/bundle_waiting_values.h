#pragma once

#include <cstddef>

#include "compiler/ir/graph.h"

namespace relight {

inline constexpr size_t bundle_size = 64;

/// Where very many values wait through a long row of effects for their next uses, packs them into
/// tuples for that time. Each effect gets a resume point that lists all that is live, so an
/// unrolled loop that keeps each step's result would otherwise grow with the square of its length.
/// The optimizer sees through the tuples, and keeps them only for exits. Requires: a baseline graph
/// that has no resume points yet.
void bundle_waiting_values(Graph& graph);

}  // namespace relight
