#include "runtime/ops/products/gemm.h"

#include <algorithm>
#include <vector>

#include <blis.h>

#include "runtime/memory/buffer.h"
#include "runtime/ops/products/tiled_gemm.h"
#include "runtime/support/thread_pool.h"

namespace relight {
namespace {

/// Below this many multiplications, plain loops are done before BLIS has chosen a kernel.
constexpr int64_t fewest_products_for_blis = 256;

/// A multiple of the register tiles' sides, so that threads split no tile.
constexpr int64_t rows_per_block = 48;

template <class T>
void multiply_by_loops(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right,
                       T alpha, T beta) {
  for (int64_t row = 0; row < result.rows; ++row) {
    for (int64_t column = 0; column < result.columns; ++column) {
      T sum = 0;
      for (int64_t inner = 0; inner < left.columns; ++inner)
        sum += left.at(row, inner) * right.at(inner, column);
      T& element = result.at(row, column);
      element = beta == 0 ? alpha * sum : beta * element + alpha * sum;
    }
  }
}

/// The same matrix with contiguous rows or columns that do not overlap: BLIS aborts the process on
/// some other strides, and is slow on the rest. `buffer` holds the copy, if one is needed.
template <class T>
Matrix<T> regular(Matrix<T> matrix, std::vector<T>& buffer) {
  const auto [data, rows, columns, row_stride, column_stride] = matrix;
  if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns)) {
    return {data, rows, columns, rows == 1 ? columns : row_stride, 1};
  }
  if ((rows == 1 || row_stride == 1) && column_stride >= rows)
    return {data, rows, columns, 1, column_stride};
  buffer.reserve(rows * columns);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) buffer.push_back(matrix.at(row, column));
  }
  return {buffer.data(), rows, columns, columns, 1};
}

template <class T>
struct Blis;
template <>
struct Blis<float> {
  static constexpr auto gemm = bli_sgemm;
  static constexpr auto gemv = bli_sgemv;
};
template <>
struct Blis<double> {
  static constexpr auto gemm = bli_dgemm;
  static constexpr auto gemv = bli_dgemv;
};

template <class T>
void multiply_by_blis(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right,
                      T alpha, T beta) {
  if (result.columns == 1) {
    Blis<T>::gemv(BLIS_NO_TRANSPOSE, BLIS_NO_CONJUGATE, left.rows, left.columns, &alpha, left.data,
                  left.row_stride, left.column_stride, right.data, right.row_stride, &beta,
                  result.data, result.row_stride);
  } else if (result.rows == 1) {
    multiply_by_blis(result.transposed(), right.transposed(), left.transposed(), alpha, beta);
  } else {
    Blis<T>::gemm(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, result.rows, result.columns, left.columns,
                  &alpha, left.data, left.row_stride, left.column_stride, right.data,
                  right.row_stride, right.column_stride, &beta, result.data, result.row_stride,
                  result.column_stride);
  }
}

/// Threads share the result's longer side.
template <class T>
void multiply_in_parallel(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right,
                          T alpha, T beta) {
  if (result.rows < result.columns) {
    return multiply_in_parallel(result.transposed(), right.transposed(), left.transposed(), alpha,
                                beta);
  }
  const int64_t blocks = products_per_thread / (result.columns * left.columns) / rows_per_block + 1;
  parallel_for(result.rows, blocks * rows_per_block, [&](int64_t begin, int64_t end) {
    multiply_by_blis(result.row_range(begin, end), left.row_range(begin, end), right, alpha, beta);
  });
}

/// How many terms may be summed in one go. A matrix times a vector may add them one after another,
/// or else in a few lanes. Other products add up blocks of some hundreds.
template <class T>
int64_t most_terms(const Matrix<T>& left, const Matrix<T>& right) {
  if (left.rows > 1 && right.columns > 1) return 32768;
  const bool uses_lanes = left.column_stride == 1 && right.row_stride == 1;
  return uses_lanes ? 4096 : 512;
}

/// Rounding errors then grow only with the logarithm of the number of terms.
template <class T>
void multiply_in_halves(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right,
                        T alpha, T beta) {
  const auto multiply = [&](const Matrix<T>& into, int64_t begin, int64_t end, T kept) {
    gemm(into, left.transposed().row_range(begin, end).transposed(), right.row_range(begin, end),
         alpha, kept);
  };
  // The second half stays aligned as the first is.
  const int64_t middle = left.columns / 128 * 64;
  multiply(result, 0, middle, beta);
  const Buffer buffer(result.rows * result.columns * sizeof(T));
  const Matrix<T> rest = {reinterpret_cast<T*>(buffer.data()), result.rows, result.columns,
                          result.columns, 1};
  multiply(rest, middle, left.columns, 0);
  for (int64_t row = 0; row < result.rows; ++row) {
    for (int64_t column = 0; column < result.columns; ++column)
      result.at(row, column) += rest.at(row, column);
  }
}

}  // namespace

template <class T>
void gemm(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right, T alpha, T beta) {
  const int64_t size = result.rows * result.columns;
  if (size == 0) return;
  // BLIS would leave the product out, and with it its NaNs.
  if (alpha == 0) return multiply_by_loops(result, left, right, alpha, beta);
  if constexpr (std::is_floating_point_v<T>) {
    if (left.columns > most_terms(left, right))
      return multiply_in_halves(result, left, right, alpha, beta);
  }
  if constexpr (std::is_same_v<T, float>) {
    if (suits_tiled_gemm(result, left.columns)) return tiled_gemm(result, left, right, alpha, beta);
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (left.columns > fewest_products_for_blis / size) {
      std::vector<T> left_copy;
      std::vector<T> right_copy;
      return multiply_in_parallel(result, regular(left, left_copy), regular(right, right_copy),
                                  alpha, beta);
    }
  }
  multiply_by_loops(result, left, right, alpha, beta);
}

template void gemm(const Matrix<float>&, const Matrix<float>&, const Matrix<float>&, float, float);
template void gemm(const Matrix<double>&, const Matrix<double>&, const Matrix<double>&, double,
                   double);
template void gemm(const Matrix<uint64_t>&, const Matrix<uint64_t>&, const Matrix<uint64_t>&,
                   uint64_t, uint64_t);

}  // namespace relight
