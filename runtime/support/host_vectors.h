#pragma once

#include <cstdint>

namespace relight {

/// The size of the vector registers that kernels use on this processor, and how many there are.
int host_vector_bytes();
int host_vector_registers();

/// Does about so many multiply-adds of float32 in those registers, as fast as the processor can.
void spin_multiply_adds(int64_t count);

}  // namespace relight
