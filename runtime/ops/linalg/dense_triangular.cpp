#include <algorithm>
#include <numeric>
#include <vector>

#include <Eigen/Cholesky>
#include <Eigen/LU>

#include "runtime/ops/linalg/dense.h"

namespace relight::dense {
namespace {

Eigen::Map<Eigen::MatrixXd> mapped(Matrix a) { return {a.data, a.rows, a.columns}; }

/// Eigen takes NaN for positive.
bool has_succeeded(const Eigen::LLT<Eigen::MatrixXd>& cholesky) {
  return cholesky.info() == Eigen::Success && !cholesky.matrixLLT().diagonal().hasNaN();
}

}  // namespace

void factor_lu(Matrix a, int32_t* pivots) {
  // Eigen wants a square. Zeros beside or below the matrix change none of its steps.
  const int64_t order = std::max(a.rows, a.columns);
  Eigen::MatrixXd square = Eigen::MatrixXd::Zero(order, order);
  square.topLeftCorner(a.rows, a.columns) = mapped(a);
  const Eigen::PartialPivLU<Eigen::MatrixXd> lu(square);
  mapped(a) = lu.matrixLU().topLeftCorner(a.rows, a.columns);

  // Sorting the rows by where they end up retraces the swaps.
  const auto& indices = lu.permutationP().indices();
  std::vector<int> destinations(indices.begin(), indices.end());
  for (int step = 0; step < std::min(a.rows, a.columns); ++step) {
    const auto pivot = std::find(destinations.begin() + step, destinations.end(), step);
    pivots[step] = static_cast<int32_t>(pivot - destinations.begin()) + 1;
    std::swap(destinations[step], *pivot);
  }
}

void solve_triangular(Matrix a, Matrix b, bool is_upper, bool has_unit_diagonal) {
  Eigen::MatrixXd coefficients = mapped(a);
  if (has_unit_diagonal) coefficients.diagonal().setOnes();
  if (is_upper) {
    coefficients.triangularView<Eigen::Upper>().solveInPlace(mapped(b));
  } else {
    coefficients.triangularView<Eigen::Lower>().solveInPlace(mapped(b));
  }
}

int32_t factor_cholesky(Matrix a) {
  const Eigen::MatrixXd whole = mapped(a);
  Eigen::LLT<Eigen::MatrixXd> cholesky(whole);
  mapped(a) = cholesky.matrixL();
  if (has_succeeded(cholesky)) return 0;
  int64_t good = 0;
  int64_t bad = a.rows;
  while (bad - good > 1) {
    const int64_t order = std::midpoint(good, bad);
    const Eigen::MatrixXd minor = whole.topLeftCorner(order, order);
    (has_succeeded(cholesky.compute(minor)) ? good : bad) = order;
  }
  return static_cast<int32_t>(bad);
}

}  // namespace relight::dense
