#pragma once

// Products with weights of 4 bits, which both tiers unpack in registers, where they lie.

#include "runtime/tensor.h"

namespace relight {

/// `input` and `result` are float32 matrices. `levels` is packed as PyTorch packs it on this
/// processor. `parameters` has a scale and a zero for each filter in each group of terms, and a
/// weight is `(level - 8) * scale + zero`.
void multiply_nibbles(const Tensor& result, const Tensor& input, const Tensor& levels,
                      int64_t group, const Tensor& parameters);

}  // namespace relight
