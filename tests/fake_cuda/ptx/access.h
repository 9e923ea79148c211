#pragma once

#include <array>
#include <cstddef>

#include "tests/fake_cuda/memory.h"
#include "tests/fake_cuda/ptx/statement.h"

namespace fake_cuda {

/// A memory operand, and what an instruction does there.
struct Reference {
  MemoryOperand operand;
  /// In bytes. The address must be a multiple of it.
  size_t size;
  Access access;
};

using Pointers = std::array<std::byte*, warp_size>;

/// Finds each lane's bytes on the host, or faults.
Pointers locate(Warp& warp, const Reference& reference, Mask lanes);

}  // namespace fake_cuda
