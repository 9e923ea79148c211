#pragma once

#include <cstdint>

namespace relight {

/// The size of the vector registers that kernels use on this processor, and how many there are.
int host_vector_bytes();
int host_vector_registers();

/// How a processor adds four products of bytes to each lane of a sum. One factor is signed. On x86
/// the other is unsigned.
enum class ByteProducts : uint8_t {
  none,
  /// It saturates each two products at 16 bits, which unsigned bytes of 7 bits never reach.
  saturating,
  exact,
  /// Both factors are signed, and the sums are exact.
  both_signed,
};
ByteProducts host_byte_products();

/// Does about so many multiply-adds of float32 in those registers, as fast as the processor can.
void spin_multiply_adds(int64_t count);

}  // namespace relight
