#pragma once

#include <span>
#include <string>

#include "compiler/kernel/kernel.h"
#include "runtime/cuda/library.h"

namespace relight {

/// One PTX module for a compute capability such as 80, with the entry `kernel_N` for the Nth
/// kernel.
std::string emit_ptx(std::span<const Kernel> kernels, int compute_capability);

}  // namespace relight
