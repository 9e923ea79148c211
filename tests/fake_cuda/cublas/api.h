#pragma once

#include <cstddef>

#include "tests/fake_cuda/driver/api.h"

namespace fake_cuda {

/// cublasStatus_t.
enum class BlasStatus : int {
  success = 0,
  not_initialized = 1,
  allocation_failed = 3,
  invalid_value = 7,
  execution_failed = 13,
  not_supported = 15,
};

/// cublasOperation_t.
enum class Transpose : int { no, yes, conjugate };

/// cudaDataType.
enum class DataType : int { f32 = 0, f64 = 1, f16 = 2, bf16 = 14 };

/// cublasComputeType_t.
enum class ComputeType : int { f32 = 68, f64 = 70 };

// The part of cuBLAS that the stand-in has, in types of the same ABI.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

BlasStatus cublasCreate_v2(Handle* handle);
BlasStatus cublasSetStream_v2(Handle handle, Handle stream);
BlasStatus cublasSetWorkspace_v2(Handle handle, Address workspace, size_t size);
BlasStatus cublasSetMathMode(Handle handle, int mode);
const char* cublasGetStatusString(BlasStatus status);
BlasStatus cublasGemmStridedBatchedEx(Handle handle, Transpose transpose_a, Transpose transpose_b,
                                      int m, int n, int k, const void* alpha, Address a,
                                      DataType a_type, int lda, long long stride_a, Address b,
                                      DataType b_type, int ldb, long long stride_b,
                                      const void* beta, Address c, DataType c_type, int ldc,
                                      long long stride_c, int batch_count, ComputeType compute_type,
                                      int algorithm);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fake_cuda
