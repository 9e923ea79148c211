#pragma once

#include <cstdint>
#include <string_view>

#include "tests/fake_cuda/cublas/api.h"
#include "tests/fake_cuda/memory.h"

namespace fake_cuda {

/// A batch of column-major matrices in device memory. Strides count elements.
struct Matrices {
  std::string_view name;
  Address address;
  DataType type;
  /// As the product sees the matrix, after any transposition.
  int64_t rows;
  int64_t columns;
  bool is_transposed;
  int64_t leading_dimension;
  int64_t batch_stride;

  /// The number of elements that lie side by side in memory, and of such runs.
  int64_t run_length() const { return is_transposed ? columns : rows; }
  int64_t run_count() const { return is_transposed ? rows : columns; }
};

/// C = alpha A B + beta C, for each matrix of a batch.
struct Gemm {
  Matrices a;
  Matrices b;
  Matrices c;
  double alpha;
  double beta;
  int64_t batch_count;

  /// Refuses what cuBLAS refuses at the call, and results that share memory.
  void check() const;
  /// Sums in double, whatever the types. Faults if a matrix is out of bounds or misaligned.
  void run(DeviceMemory& memory) const;
};

/// The value of a number of this type.
double read_element(DataType type, const void* pointer);

}  // namespace fake_cuda
