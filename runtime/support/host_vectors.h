#pragma once

namespace relight {

/// The size of the vector registers that kernels use on this processor, and how many there are.
int host_vector_bytes();
int host_vector_registers();

}  // namespace relight
