#pragma once

// The work that a stream takes, as plain data, so that a repetition can be recognized.

#include <cstddef>
#include <cstdint>
#include <variant>

#include "runtime/cuda/driver.h"
#include "runtime/dtype.h"
#include "runtime/support/small_vector.h"

namespace relight::cuda {

struct KernelLaunch {
  FunctionHandle function;
  unsigned blocks_x;
  unsigned blocks_y;
  unsigned threads;
  /// The bits of each parameter.
  SmallVector<int64_t, 16> arguments;

  bool operator==(const KernelLaunch&) const = default;
};

/// `result = beta * result + alpha * (left @ right)` for each of a batch of float matrices.
struct Gemm {
  struct Operand {
    const std::byte* data;
    /// Whether its columns are contiguous, and not its rows.
    bool is_transposed;
    /// The elements from one contiguous row or column to the next, and from one matrix to the next.
    int leading_stride;
    int64_t batch_stride;

    bool operator==(const Operand&) const = default;
  };

  DType dtype;
  int batches;
  int rows;
  int columns;
  int depth;
  Operand left;
  Operand right;
  /// The result, which is contiguous.
  std::byte* result;
  double alpha;
  double beta;

  bool operator==(const Gemm&) const = default;
};

using Command = std::variant<KernelLaunch, Gemm>;

}  // namespace relight::cuda
