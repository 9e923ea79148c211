#pragma once

#include "runtime/ops/products/gemm.h"

namespace relight {

/// Whether the product has so few rows that packing the right operand would not pay.
template <class T>
bool reads_right_in_place(const MatrixProduct<T>& product) {
  constexpr int64_t few_rows = 12;
  return product.result.rows <= few_rows && product.result.rows < product.result.columns &&
         product.right.column_stride == 1;
}

/// Multiplies with vectors along the result's columns, in tiles whose sums stay in registers. The
/// right operand is packed, and the left is read in place. Any strides will do.
void multiply_in_tiles(const MatrixProduct<float>& product);
void multiply_in_tiles(const MatrixProduct<double>& product);

}  // namespace relight
