#pragma once

#include "runtime/ops/products/gemm.h"

namespace relight {

/// `multiply_as_dots` needs at least a vector of terms, on any processor.
inline constexpr int64_t fewest_terms_for_dots = 16;

/// Multiplies with vectors along the terms, and packs nothing. That suits a few rows times weights
/// that have a row for each column, as a linear layer's do. The terms of both operands must be
/// contiguous.
void multiply_as_dots(const MatrixProduct<float>& product);
void multiply_as_dots(const MatrixProduct<double>& product);

}  // namespace relight
