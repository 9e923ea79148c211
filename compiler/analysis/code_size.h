#pragma once

// Estimates of how much machine code a kernel will have, in simple operations. LLVM's time grows
// faster than that, and it cannot be stopped within a kernel.

#include <cstdint>

#include "compiler/ir/graph.h"
#include "runtime/formula/formula.h"

namespace relight {

/// Fusion adds nothing to a group that has reached this size.
inline constexpr int64_t largest_group = 768;
/// Neither unrolling nor cutting its loops copies a group's code beyond this size.
inline constexpr int64_t largest_unrolled = 1024;

int64_t code_size(const Formula& formula);

/// The code that a possible member of a fusion group needs for one element of its result.
int64_t code_size(const Node* member);

}  // namespace relight
