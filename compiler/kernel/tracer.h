#pragma once

#include "compiler/kernel/sym_kernel.h"

namespace relight {

/// Records how the members compute the pieces, which have the same parallel extents. Adds what they
/// read to `inputs`, but for the values that earlier stages of a chain have `handed_on`.
SymKernel trace_kernel(const Block* members, std::span<const Piece> pieces,
                       std::vector<Var*>& inputs, std::span<Var* const> handed_on);

}  // namespace relight
