#pragma once

#include <string>

#include "compiler/region/gpu_program.h"

namespace relight {

/// One PTX module for a compute capability such as 80. Its entries are `kernel_N`, `sequence_N` and
/// `loop_N` for the Nth of each kind.
std::string emit_ptx(const GpuProgram& program, int compute_capability);

}  // namespace relight
