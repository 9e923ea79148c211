#pragma once

// Factorizations of one matrix of doubles. Only the two files behind this header see Eigen.

#include <cstdint>

namespace relight::dense {

/// A view of columns that lie one after the other. No function here takes an empty one.
struct Matrix {
  double* data;
  int64_t rows;
  int64_t columns;

  double& operator()(int64_t row, int64_t column) const { return data[column * rows + row]; }
};

/// Overwrites `a` with L and U. Step `i` swapped row `i` with row `pivots[i]`, which counts from 1.
void factor_lu(Matrix a, int32_t* pivots);

/// Overwrites `b` with the solution of `a x = b`, reading one triangle of `a`.
void solve_triangular(Matrix a, Matrix b, bool is_upper, bool has_unit_diagonal);

/// Overwrites `a`, whose lower triangle is read, with its lower Cholesky factor. Gives 0, or else
/// the order of the first leading minor that is not positive definite.
int32_t factor_cholesky(Matrix a);

/// The sizes of `q` and `r` say whether the factorization is reduced or complete.
void factor_qr(Matrix a, Matrix q, Matrix r);

/// Gives the singular values in falling order. The sizes of `u` and `v` say whether they are thin,
/// full or, if empty, not wanted. Returns false if `a` is not finite.
bool factor_svd(Matrix a, Matrix u, double* values, Matrix v);

/// Overwrites the symmetric `a`, whose lower triangle is read, with its eigenvectors, in the rising
/// order of their values. Returns false if that does not converge.
bool factor_symmetric(Matrix a, double* values);

}  // namespace relight::dense
