#include <algorithm>

#include "tests/fake_cuda/cublas/api.h"
#include "tests/fake_cuda/cublas/gemm.h"
#include "tests/fake_cuda/driver/driver.h"

namespace fake_cuda {
namespace {

int translate(Status status) {
  switch (status) {
    case Status::success:
      return static_cast<int>(BlasStatus::success);
    case Status::not_initialized:
    case Status::invalid_context:
    case Status::context_is_destroyed:
    case Status::invalid_handle:
      return static_cast<int>(BlasStatus::not_initialized);
    case Status::out_of_memory:
      return static_cast<int>(BlasStatus::allocation_failed);
    case Status::invalid_value:
      return static_cast<int>(BlasStatus::invalid_value);
    case Status::not_supported:
      return static_cast<int>(BlasStatus::not_supported);
    default:
      return static_cast<int>(BlasStatus::execution_failed);
  }
}

BlasStatus enter_blas(std::string_view function, const std::function<void(Context&)>& body) {
  return BlasStatus{
      run_entry_point(function, [&] { body(driver().current_context()); }, translate)};
}

/// The type of alpha and beta.
DataType scalar_type(ComputeType compute, DataType a, DataType b, DataType c) {
  using enum DataType;
  if (a == b && a == c) {
    if (compute == ComputeType::f64 && a == f64) return f64;
    if (compute == ComputeType::f32 && (a == f32 || a == f16 || a == bf16)) return f32;
  }
  fail(Status::not_supported, "the compute type {} does not go with the types {}, {} and {}",
       static_cast<int>(compute), static_cast<int>(a), static_cast<int>(b), static_cast<int>(c));
}

double read_scalar(Context& context, DataType type, const void* pointer) {
  require(pointer != nullptr && !context.memory.contains(reinterpret_cast<Address>(pointer)),
          Status::invalid_value, "alpha and beta must be host pointers");
  return read_element(type, pointer);
}

bool is_transposed(Transpose transpose) {
  require(transpose >= Transpose::no && transpose <= Transpose::conjugate, Status::invalid_value,
          "unknown operation {}", static_cast<int>(transpose));
  return transpose != Transpose::no;
}

/// Shows up a workspace that was freed, or that holds something else too.
void spoil_workspace(const BlasHandle& state, DeviceMemory& memory) {
  if (state.workspace_size == 0) return;
  std::fill_n(memory.bytes(state.workspace, state.workspace_size, "the cuBLAS workspace"),
              std::min<size_t>(state.workspace_size, 4096), poison);
}

}  // namespace

BlasStatus cublasCreate_v2(Handle* handle) {
  return enter_blas(__func__, [&](Context& context) {
    context.check_unsafe_call(this_thread().capture_mode);
    output(handle) = context.blas_handles.add({});
  });
}

BlasStatus cublasSetStream_v2(Handle handle, Handle stream) {
  return enter_blas(__func__, [&](Context& context) {
    context.stream(stream);
    // As in cuBLAS, this forgets the workspace.
    context.blas_handles[handle] = {.stream = stream};
  });
}

BlasStatus cublasSetWorkspace_v2(Handle handle, Address workspace, size_t size) {
  return enter_blas(__func__, [&](Context& context) {
    BlasHandle& state = context.blas_handles[handle];
    require(workspace % 256 == 0 && (size == 0 || context.memory.find(workspace, size) != nullptr),
            Status::invalid_value, "a workspace is device memory, aligned to 256 bytes");
    state.workspace = workspace;
    state.workspace_size = size;
  });
}

BlasStatus cublasSetMathMode(Handle handle, int mode) {
  return enter_blas(__func__, [&](Context& context) {
    context.blas_handles[handle];
    // The default, perhaps with the flag against reductions in reduced precision.
    require(mode == 0 || mode == 16, Status::not_supported, "the stand-in lacks the mode {}", mode);
  });
}

const char* cublasGetStatusString(BlasStatus status) {
  switch (status) {
    case BlasStatus::success:
      return "success";
    case BlasStatus::not_initialized:
      return "the library is not initialized";
    case BlasStatus::allocation_failed:
      return "an allocation failed";
    case BlasStatus::invalid_value:
      return "an argument is invalid";
    case BlasStatus::execution_failed:
      return "the function did not run on the device";
    case BlasStatus::not_supported:
      return "the function is not supported";
  }
  return "unknown status";
}

BlasStatus cublasGemmStridedBatchedEx(Handle handle, Transpose transpose_a, Transpose transpose_b,
                                      int m, int n, int k, const void* alpha, Address a,
                                      DataType a_type, int lda, long long stride_a, Address b,
                                      DataType b_type, int ldb, long long stride_b,
                                      const void* beta, Address c, DataType c_type, int ldc,
                                      long long stride_c, int batch_count, ComputeType compute_type,
                                      int algorithm) {
  return enter_blas(__func__, [&](Context& context) {
    const BlasHandle state = context.blas_handles[handle];
    require(algorithm == -1, Status::not_supported, "the stand-in has only the default algorithm");
    const DataType scalar = scalar_type(compute_type, a_type, b_type, c_type);
    const Gemm gemm = {
        .a = {"the matrix A", a, a_type, m, k, is_transposed(transpose_a), lda, stride_a},
        .b = {"the matrix B", b, b_type, k, n, is_transposed(transpose_b), ldb, stride_b},
        .c = {"the matrix C", c, c_type, m, n, false, ldc, stride_c},
        .alpha = read_scalar(context, scalar, alpha),
        .beta = read_scalar(context, scalar, beta),
        .batch_count = batch_count};
    gemm.check();
    context.submit_command(state.stream, [&memory = context.memory, state, gemm] {
      spoil_workspace(state, memory);
      gemm.run(memory);
    });
    ++driver().counters.gemms;
  });
}

}  // namespace fake_cuda
