#pragma once

#include "compiler/kernel/sym_kernel.h"

namespace relight {

/// Sorts axes from the access's largest stride to its smallest.
void order_like(const SymAccess& leader, Axes& axes);
/// Merges neighbouring axes that every access steps through as if they were one.
void merge_axes(SymKernel& kernel, Axes& axes);

/// Orders the axes as the largest accesses lie in memory, and merges those that every access takes
/// as one. Any order is right, so typical sizes may decide it.
void order_axes(SymKernel& kernel);

/// Adds the launches for a kernel with ordered axes to the plan. Picks the axis for vectors, tiles
/// dot products for the target's registers, packs constants in the order in which they are read,
/// and copies small strided inputs that are read many times to contiguous scratch first.
void schedule(SymKernel kernel, const Target& target, GroupPlan& plan);

}  // namespace relight
