#pragma once

// Schedules a kernel of contractions as `Tiles`, in two steps, between which a chain may cut it.

#include <vector>

#include "compiler/kernel/sym_kernel.h"

namespace relight {

/// Sets the kernel's `columns`, unless it has no contraction or is better off with vectors along
/// its loops. Operands that are not constants must run along the columns, so this returns the
/// kernels that first copy those that do not.
std::vector<SymKernel> choose_columns(SymKernel& kernel, const Target& target, GroupPlan& plan);

/// Adds the launch for a kernel with columns to the plan, and packs its constant weights.
void tile(SymKernel kernel, const Target& target, GroupPlan& plan);

}  // namespace relight
