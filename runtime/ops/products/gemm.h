#pragma once

// Matrix products on raw memory, for the operators that are made of them.

#include <cstdint>

#include "runtime/dtype.h"

namespace relight {

/// Any strides will do, even 0.
template <class T>
struct Matrix {
  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  T& at(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix row_range(int64_t begin, int64_t end) const {
    return {data + begin * row_stride, end - begin, columns, row_stride, column_stride};
  }
  Matrix column_range(int64_t begin, int64_t end) const {
    return transposed().row_range(begin, end).transposed();
  }
};

/// `result = beta * result + alpha * (left @ right)`. Where `beta` is 0, `result` is not read.
template <class T>
struct MatrixProduct {
  Matrix<T> result;
  Matrix<T> left;
  Matrix<T> right;
  T alpha;
  T beta;

  int64_t terms() const { return left.columns; }
  /// Scales a sum of products, and combines it with an element of the result.
  void add(T& element, T sum) const {
    element = beta == 0 ? alpha * sum : beta * element + alpha * sum;
  }

  MatrixProduct transposed() const {
    return {result.transposed(), right.transposed(), left.transposed(), alpha, beta};
  }
  MatrixProduct row_range(int64_t begin, int64_t end) const {
    return {result.row_range(begin, end), left.row_range(begin, end), right, alpha, beta};
  }
  MatrixProduct column_range(int64_t begin, int64_t end) const {
    return {result.column_range(begin, end), left, right.column_range(begin, end), alpha, beta};
  }
  /// Later terms are added to what the earlier ones have left in the result.
  MatrixProduct term_range(int64_t begin, int64_t end) const {
    return {result, left.column_range(begin, end), right.row_range(begin, end), alpha,
            begin == 0 ? beta : 1};
  }
};

/// The number of multiplications that is worth handing to another thread.
inline constexpr int64_t products_per_thread = 1 << 18;

/// The dtype in which tensors of `dtype` are multiplied: float32, float64 or int64.
constexpr DType product_dtype(DType dtype) {
  return is_floating(dtype) ? widened(dtype) : DType::int64;
}

/// Calls `visitor.template operator()<T>()` with the element type of `product_dtype(dtype)`. For
/// integers it is unsigned, so that they wrap.
template <class Visitor>
void visit_product_dtype(DType dtype, Visitor&& visitor) {
  switch (product_dtype(dtype)) {
    case DType::float32:
      return visitor.template operator()<float>();
    case DType::float64:
      return visitor.template operator()<double>();
    default:
      return visitor.template operator()<uint64_t>();
  }
}

/// `result = beta * result + alpha * (left @ right)`, on several threads if it is large. Where
/// `beta` is 0, `result` is not read. The elements of `result` overlap nothing.
template <class T>
void gemm(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right, T alpha, T beta);

}  // namespace relight
