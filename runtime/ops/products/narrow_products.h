#pragma once

// The interpreter's contractions with weights of int8, which it reads where they lie.

#include "runtime/tensor.h"

namespace relight {

/// Sums over the last dimensions of the broadcast operands, which the result lacks. `right` is
/// int8. `left` and the result are float32, or else int16 and int32.
void contract_narrow(const Tensor& result, const Tensor& left, const Tensor& right);

}  // namespace relight
