#pragma once

#include <span>
#include <string>

#include "compiler/kernel/kernel.h"
#include "runtime/support/error.h"

namespace relight {

/// A kernel calls a function of the CUDA toolkit's library, which is not there.
struct MissingLibdevice : Error {
  using Error::Error;
};

/// One PTX module for a compute capability such as 80, with the entry `kernel_N` for the Nth
/// kernel.
std::string emit_ptx(std::span<const Kernel> kernels, int compute_capability);

}  // namespace relight
