#pragma once

#include <cstddef>
#include <span>

#include "runtime/cuda/command.h"

namespace relight::cuda {

/// The bytes of scratch memory that cuBLAS works best with on this device.
size_t blas_workspace_size(const Gpu& gpu);

/// Has cuBLAS multiply, with sums in float32 or wider and never in TF32. The first product opens
/// the library, which is large. The context must be current.
///
/// The workspace is relight's own, since cuBLAS may not allocate while a graph is captured.
void issue_gemm(const Gpu& gpu, const Gemm& gemm, StreamHandle stream,
                std::span<std::byte> workspace);

}  // namespace relight::cuda
