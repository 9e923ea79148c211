#include <algorithm>

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

#include "runtime/ops/linalg/dense.h"

namespace relight::dense {
namespace {

using Eigen::MatrixXd;

Eigen::Map<MatrixXd> mapped(Matrix a) { return {a.data, a.rows, a.columns}; }

Matrix viewed(MatrixXd& a) { return {a.data(), a.rows(), a.cols()}; }

/// `a` has no fewer rows than columns. The triangle of a QR factorization has the same singular
/// values, and is all that the slow rotations need to see.
bool factor_tall_svd(MatrixXd a, Matrix u, double* values, Matrix v) {
  const int64_t order = a.cols();
  MatrixXd r(order, order);
  factor_qr(viewed(a), u, viewed(r));
  const bool wants_vectors = u.columns > 0;
  const Eigen::JacobiSVD<MatrixXd, Eigen::NoQRPreconditioner> svd(
      r, wants_vectors ? Eigen::ComputeFullU | Eigen::ComputeFullV : 0);
  if (svd.info() != Eigen::Success) return false;
  std::copy_n(svd.singularValues().data(), order, values);
  if (wants_vectors) {
    const MatrixXd basis = mapped(u).leftCols(order);
    mapped(u).leftCols(order) = MatrixXd(basis * svd.matrixU());
    mapped(v) = svd.matrixV();
  }
  return true;
}

}  // namespace

void factor_qr(Matrix a, Matrix q, Matrix r) {
  const Eigen::HouseholderQR<MatrixXd> qr{MatrixXd(mapped(a))};
  mapped(r) = qr.matrixQR().topRows(r.rows).triangularView<Eigen::Upper>();
  if (q.columns == 0) return;
  MatrixXd basis = MatrixXd::Identity(q.rows, q.columns);
  basis.applyOnTheLeft(qr.householderQ());
  mapped(q) = basis;
}

bool factor_svd(Matrix a, Matrix u, double* values, Matrix v) {
  if (!mapped(a).allFinite()) return false;
  if (a.rows >= a.columns) return factor_tall_svd(mapped(a), u, values, v);
  // NOLINTNEXTLINE(readability-suspicious-call-argument): the factors of a transpose trade places.
  return factor_tall_svd(mapped(a).transpose(), v, values, u);
}

bool factor_symmetric(Matrix a, double* values) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver{MatrixXd(mapped(a))};
  if (solver.info() != Eigen::Success) return false;
  std::copy_n(solver.eigenvalues().data(), a.rows, values);
  mapped(a) = solver.eigenvectors();
  return true;
}

}  // namespace relight::dense
