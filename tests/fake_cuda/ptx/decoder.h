#pragma once

#include "tests/fake_cuda/ptx/declarations.h"
#include "tests/fake_cuda/ptx/kernel.h"

namespace fake_cuda {

/// Decodes an entry's body. Each call is replaced by the callee's body, so that running the kernel
/// needs no stack. Recursion and indirect calls are therefore refused.
Kernel decode_kernel(const Function& entry, const Declarations& module);

}  // namespace fake_cuda
