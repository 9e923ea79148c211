#include "runtime/cuda/blas.h"

#include <map>
#include <mutex>

#include "runtime/support/error.h"

namespace relight::cuda {
namespace {

enum class DataType : int { float32 = 0, float64 = 1, float16 = 2, bfloat16 = 14 };
enum class ComputeType : int { float32 = 68, float64 = 70 };
constexpr int no_reduced_precision_sums = 16;
constexpr int allocation_failed_status = 3;
constexpr int default_algorithm = -1;

DataType data_type(DType dtype) {
  if (dtype == DType::float16) return DataType::float16;
  if (dtype == DType::bfloat16) return DataType::bfloat16;
  return dtype == DType::float64 ? DataType::float64 : DataType::float32;
}

using Handle = struct OpaqueBlas*;

struct Cublas {
  Library library{{"libcublas.so.13", "libcublas.so.12", cuda_home() + "/lib64/libcublas.so"},
                  allocation_failed_status,
                  [this](int status) -> std::string {
                    void* describe = library.symbol("cublasGetStatusString");
                    return reinterpret_cast<const char* (*)(int)>(describe)(status);
                  }};

  Entry<Handle*> create{library, "cublasCreate_v2"};
  Entry<Handle, int> set_math_mode{library, "cublasSetMathMode"};
  Entry<Handle, StreamHandle> set_stream{library, "cublasSetStream_v2"};
  Entry<Handle, void*, size_t> set_workspace{library, "cublasSetWorkspace_v2"};
  Entry<Handle, int, int, int, int, int,                 // Transposed? m, n and k.
        const void*, Address, DataType, int, long long,  // Alpha and A.
        Address, DataType, int, long long,               // B.
        const void*, Address, DataType, int, long long,  // Beta and C.
        int, ComputeType, int>
      gemm{library, "cublasGemmStridedBatchedEx"};

  /// A handle serves one thread at a time.
  std::mutex mutex;
  /// Each device's handle. Destroying one would wait for the whole device, so they stay.
  std::map<int, Handle> handles;

  Handle handle_for(const Gpu& gpu) {
    Handle& handle = handles[gpu.ordinal()];
    if (handle != nullptr) return handle;
    Handle created = nullptr;
    create(&created);
    set_math_mode(created, no_reduced_precision_sums);
    return handle = created;
  }
};

Cublas& open_cublas() {
  try {
    static auto* const cublas = new Cublas();
    return *cublas;
  } catch (const Error& error) {
    fail("matrix products on a GPU need cuBLAS 12 or 13: {}", error.what());
  }
}

}  // namespace

size_t blas_workspace_size(const Gpu& gpu) {
  return size_t{gpu.compute_capability() >= 90 ? 32U : 4U} << 20;
}

void issue_gemm(const Gpu& gpu, const Gemm& gemm, StreamHandle stream,
                std::span<std::byte> workspace) {
  Cublas& cublas = open_cublas();
  const std::lock_guard lock(cublas.mutex);
  const Handle handle = cublas.handle_for(gpu);
  // Setting the stream discards the workspace.
  cublas.set_stream(handle, stream);
  cublas.set_workspace(handle, workspace.data(), workspace.size());

  const auto multiply = [&](auto alpha, auto beta, ComputeType compute) {
    // cuBLAS is column-major, so it gets the transposed product, with the operands swapped.
    const DataType type = data_type(gemm.dtype);
    const Gemm::Operand& a = gemm.right;
    const Gemm::Operand& b = gemm.left;
    cublas.gemm(handle, a.is_transposed, b.is_transposed, gemm.columns, gemm.rows, gemm.depth,
                &alpha, a.data, type, a.leading_stride, a.batch_stride, b.data, type,
                b.leading_stride, b.batch_stride, &beta, gemm.result, type, gemm.columns,
                int64_t{gemm.rows} * gemm.columns, gemm.batches, compute, default_algorithm);
  };
  if (gemm.dtype == DType::float64) return multiply(gemm.alpha, gemm.beta, ComputeType::float64);
  multiply(static_cast<float>(gemm.alpha), static_cast<float>(gemm.beta), ComputeType::float32);
}

}  // namespace relight::cuda
