// Picks the cheapest loops for a product's sizes and strides.

#include "runtime/ops/products/gemm.h"

#include <algorithm>
#include <limits>

#include "runtime/memory/buffer.h"
#include "runtime/ops/products/tiled_gemm.h"
#include "runtime/ops/products/vector_products.h"
#include "runtime/shape/dims.h"
#include "runtime/support/host_vectors.h"

namespace relight {
namespace {

/// Below this many multiplications, plain loops are done before any other way has been set up.
constexpr int64_t fewest_products_for_vectors = 256;
/// A longer sum is added up by halves. That takes a second result, so a product whose tiles add up
/// slices of hundreds of terms goes on for longer.
constexpr int64_t most_terms_for_few_rows = 4096;
constexpr int64_t most_terms = 32768;
/// With more rows, the left operand of dot products would not stay in the cache.
constexpr int64_t most_rows_for_dots = 32;

template <class T>
void multiply_by_loops(const MatrixProduct<T>& product) {
  for (int64_t row = 0; row < product.result.rows; ++row) {
    for (int64_t column = 0; column < product.result.columns; ++column) {
      T sum = 0;
      for (int64_t term = 0; term < product.terms(); ++term)
        sum += product.left.at(row, term) * product.right.at(term, column);
      product.add(product.result.at(row, column), sum);
    }
  }
}

/// A contiguous matrix with undefined elements.
template <class T>
struct Scratch {
  Scratch(int64_t rows, int64_t columns)
      : buffer(rows * columns * sizeof(T)),
        matrix{reinterpret_cast<T*>(buffer.data()), rows, columns, columns, 1} {}

  Buffer buffer;
  Matrix<T> matrix;
};

/// Estimates in cycles, for a core that does two multiply-adds of vectors in one, and that moves an
/// element in one where it cannot move vectors.
template <class T>
class Costs {
 public:
  explicit Costs(const MatrixProduct<T>& product)
      : product_(product),
        rows_(static_cast<double>(product.result.rows)),
        columns_(static_cast<double>(product.result.columns)),
        terms_(static_cast<double>(product.terms())) {}

  double of_tiles() const {
    const double vectors = vectors_for(product_.result.columns);
    // The sums of a tile that is one vector wide are too few to hide their latency.
    const double arithmetic = rows_ * terms_ * std::max(vectors / 2, 2.0 / 3);
    const double packing =
        reads_right_in_place(product_)
            ? 0
            : terms_ * (product_.right.column_stride == 1 ? 2 * vectors : columns_);
    return arithmetic + packing +
           rows_ * (product_.result.column_stride == 1 ? 4 * vectors : columns_);
  }

  double of_dots() const {
    if (product_.result.rows > most_rows_for_dots || product_.right.row_stride != 1 ||
        product_.terms() < fewest_terms_for_dots) {
      return std::numeric_limits<double>::infinity();
    }
    constexpr double adding_up_lanes = 6;
    const double copying = product_.left.column_stride == 1 ? 0 : rows_ * terms_;
    return copying + rows_ * columns_ * (0.6 * vectors_for(product_.terms()) + adding_up_lanes);
  }

 private:
  static double vectors_for(int64_t count) {
    static const int64_t lanes = host_vector_bytes() / sizeof(T);
    return static_cast<double>(ceil_div(count, lanes));
  }

  const MatrixProduct<T>& product_;
  const double rows_;
  const double columns_;
  const double terms_;
};

template <class T>
void copy_and_multiply_as_dots(MatrixProduct<T> product) {
  if (product.left.column_stride == 1) return multiply_as_dots(product);
  const Scratch<T> copy(product.left.rows, product.terms());
  for (int64_t row = 0; row < copy.matrix.rows; ++row) {
    for (int64_t term = 0; term < product.terms(); ++term)
      copy.matrix.at(row, term) = product.left.at(row, term);
  }
  product.left = copy.matrix;
  multiply_as_dots(product);
}

template <class T>
void multiply_with_vectors(const MatrixProduct<T>& product) {
  const MatrixProduct<T> transposed = product.transposed();
  const MatrixProduct<T>& tiled =
      Costs(transposed).of_tiles() < Costs(product).of_tiles() ? transposed : product;
  const MatrixProduct<T>& flat =
      product.result.rows <= product.result.columns ? product : transposed;
  if (Costs(flat).of_dots() < Costs(tiled).of_tiles()) return copy_and_multiply_as_dots(flat);
  multiply_in_tiles(tiled);
}

/// Rounding errors grow only with the logarithm of the number of terms.
template <class T>
void multiply_in_halves(const MatrixProduct<T>& product) {
  const bool has_few_rows =
      std::min(product.result.rows, product.result.columns) <= most_rows_for_dots;
  if (product.terms() <= (has_few_rows ? most_terms_for_few_rows : most_terms))
    return multiply_with_vectors(product);
  // The second half stays aligned as the first is.
  const int64_t middle = product.terms() / 128 * 64;
  multiply_in_halves(product.term_range(0, middle));

  const Matrix<T>& result = product.result;
  const Scratch<T> rest(result.rows, result.columns);
  MatrixProduct<T> second = product.term_range(middle, product.terms());
  second.result = rest.matrix;
  second.beta = 0;
  multiply_in_halves(second);
  for (int64_t row = 0; row < result.rows; ++row) {
    for (int64_t column = 0; column < result.columns; ++column)
      result.at(row, column) += rest.matrix.at(row, column);
  }
}

}  // namespace

template <class T>
void gemm(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right, T alpha, T beta) {
  const int64_t size = result.rows * result.columns;
  if (size == 0) return;
  const MatrixProduct<T> product = {result, left, right, alpha, beta};
  if constexpr (std::is_floating_point_v<T>) {
    if (product.terms() > fewest_products_for_vectors / size) return multiply_in_halves(product);
  }
  multiply_by_loops(product);
}

template void gemm(const Matrix<float>&, const Matrix<float>&, const Matrix<float>&, float, float);
template void gemm(const Matrix<double>&, const Matrix<double>&, const Matrix<double>&, double,
                   double);
template void gemm(const Matrix<uint64_t>&, const Matrix<uint64_t>&, const Matrix<uint64_t>&,
                   uint64_t, uint64_t);

}  // namespace relight
