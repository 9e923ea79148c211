#pragma once

#include "tests/fake_cuda/ptx/access.h"

namespace fake_cuda {

/// Adds what one instruction's accesses cost to the traffic of the warp's block.
void count_traffic(Warp& warp, const Reference& reference, const Pointers& pointers, Mask lanes);

}  // namespace fake_cuda
