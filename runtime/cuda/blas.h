#pragma once

#include <optional>

#include "runtime/cuda/command.h"
#include "runtime/cuda/gpu.h"

namespace relight::cuda {

/// A cuBLAS handle, which is never destroyed. All its functions need the context to be current.
class Blas {
 public:
  /// Opens the library, which is large, and so waits for the first product.
  explicit Blas(const Gpu& gpu);

  /// Sums in float32 or wider, and never in TF32.
  void issue(const Gemm& gemm, StreamHandle stream);

 private:
  using Handle = struct OpaqueBlas*;
  struct Functions;

  static const Functions& open();

  const Functions& cublas_;
  Handle handle_ = nullptr;
  /// The workspace is relight's own, since cuBLAS may not allocate while a graph is captured.
  std::byte* workspace_ = nullptr;
  size_t workspace_size_;
  std::optional<StreamHandle> stream_;
};

}  // namespace relight::cuda
