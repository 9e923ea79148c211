#pragma once

// A kernel as a CUDA entry, which is right on a grid of any size.
//
// Its parameters are the slots. The teams of the grid's x dimension stride over the points.
//
// A kernel that splits its loops deals each point's loops out over the y dimension too, and is
// launched once for each of its *phases*. In phase N, the Nth pass with reductions runs, and leaves
// partial totals in memory for the later phases to combine. Two more parameters give that memory,
// with 8 bytes for each reduction, part and point, and the phase.

#include <cstddef>
#include <string>
#include <string_view>

#include "compiler/kernel/kernel.h"

namespace llvm {
class Module;
}

namespace relight {

inline constexpr size_t split_parameters = 2;
/// Goes before the C library's names.
inline constexpr std::string_view libdevice_prefix = "__nv_";

void emit_grid(const Kernel& kernel, const std::string& name, llvm::Module& module);

/// 1 unless the kernel splits its loops.
int phase_count(const Kernel& kernel);

}  // namespace relight
