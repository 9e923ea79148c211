#pragma once

// The interpreter's contractions with weights of int8, which it reads where they lie.

#include "runtime/tensor.h"

namespace relight {

/// Those weights multiply float32, or in pairs they multiply pairs of int16.
constexpr bool has_narrow_product(DType left, DType right) {
  return (left == DType::float32 && right == DType::int8) ||
         (left == DType::int32 && right == DType::int16);
}

/// Sums over the last dimensions of the broadcast operands, which the result lacks.
void contract_narrow(const Tensor& result, const Tensor& left, const Tensor& right);

}  // namespace relight
