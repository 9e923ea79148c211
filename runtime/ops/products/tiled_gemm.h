#pragma once

#include "runtime/ops/products/gemm.h"

namespace relight {

/// Whether `tiled_gemm` beats BLIS, which has no AVX-512 kernels for matrices of a model's sizes.
bool suits_tiled_gemm(const Matrix<float>& result, int64_t depth);

/// As `gemm`, with any strides.
void tiled_gemm(const Matrix<float>& result, const Matrix<float>& left, const Matrix<float>& right,
                float alpha, float beta);

}  // namespace relight
