// The expected results are those of PyTorch 2.13.

#include <string>

#include <gtest/gtest.h>

#include "tests/ops/expressions.h"

namespace relight {
namespace {

TEST(LinearAlgebra, SolvesSystems) {
  const std::string with_m = "m = f(3, 3).double() + 2 * torch.eye(3); ";
  const std::string with_c =
      "m = f(3, 3).double() + 2 * torch.eye(3); c = torch.linalg.cholesky(m @ m.t()); ";
  expect_results({
      {with_m + "torch.linalg.inv(m)",
       "float64[3, 3] 1.241 -0.2759 0.4138 -1.103 0.6897 -0.03448 -1.241 0.2759 0.5862"},
      {with_m + "torch.linalg.solve(m, m[0])", "float64[3] 0.5862 -0.4655 -1.086"},
      {with_m + "torch.linalg.solve(m, m[:1] + 1, left=False)",
       "float64[1, 3] -0.1034 0.6897 0.9655"},
      {with_m + "torch.linalg.det(m)", "float64[] 1.812"},
      {with_m + "torch.linalg.slogdet(m.flip(0))", "(float64[] -1, float64[] 0.5947)"},
      {"torch.linalg.lu_factor(f(3, 2))",
       "(float32[3, 2] -1.25 0.5 0.4 1.05 -0.2 -0.619, int32[2] 1 2)"},
      {with_m + "torch.linalg.solve_triangular(m, m[:, :1], upper=False, unitriangular=True)",
       "float64[3, 1] 0.75 0.3125 0.25"},
      {with_c + "c", "float64[3, 3] 1.031 0 0 2.365 1.263 0 0.2425 -0.05821 1.392"},
      {with_c + "torch.cholesky_solve(m[:, :1], c)", "float64[3, 1] 1.241 -0.2759 0.4138"},
  });
  expect_errors({
      {"torch.linalg.inv(torch.ones(2, 2))", "singular"},
      {"torch.linalg.cholesky(f(2, 2))", "not positive-definite"},
      {"torch.linalg.inv(f(2, 3))", "square"},
      {"torch.linalg.det(a(2, 2))", "not for int64"},
      {"torch.linalg.solve(f(2, 2), f(3))", "do not agree"},
  });
}

TEST(LinearAlgebra, ReportsWhereItFailed) {
  expect_results({
      {"torch.linalg.inv_ex(torch.ones(3, 3))[1]", "int32[] 2"},
      {"torch.linalg.cholesky_ex(1.5 - a(3) * torch.eye(3) - (1 - torch.eye(3)))[1]", "int32[] 3"},
  });
  expect_errors({
      {"torch.linalg.svd(f(2, 2) / 0)", "not finite"},
  });
}

TEST(LinearAlgebra, FactorsOrthogonally) {
  expect_results({
      {"torch.linalg.qr(f(3, 2))",
       "(float32[3, 2] -0.9129 0.4062 -0.3651 -0.7682 0.1826 0.4949, "
       "float32[2, 2] 1.369 -1.05 0 -1.128)"},
      {"torch.linalg.svdvals(f(2, 3))", "float32[2] 1.786 1.03"},
      {R"(torch.linalg.eigvalsh(f(3, 3), "U"))", "float32[3] -1.644 -1.173 0.8179"},
      {"u, s, vh = torch.linalg.svd(f(2, 3), False); u * s @ vh",
       "float32[2, 3] -1.25 0.5 -0.5 1.25 0.25 -0.75"},
      {"torch.linalg.svd(f(0, 2))[2].size(0)", "2"},
      {"torch.linalg.pinv(f(3, 2))", "float32[2, 3] -0.9427 0.2553 -0.2029 -0.3601 0.6809 -0.4386"},
      {"torch.linalg.matrix_rank(a(3, 3).float())", "int64[] 2"},
      {"torch.linalg.lstsq(f(4, 2), f(4))[0]", "float32[2] 1.329 0.9623"},
  });
}

TEST(LinearAlgebra, ComputesFunctionsOfMatrices) {
  const std::string with_m = "m = f(3, 3).double() + 2 * torch.eye(3); ";
  expect_results({
      {with_m + "torch.linalg.matrix_norm(m, 2)", "float64[] 2.844"},
      {with_m + R"(torch.linalg.matrix_norm(m, "nuc"))", "float64[] 4.698"},
      {with_m + "torch.linalg.norm(m, -1)", "float64[] 2.25"},
      {with_m + "torch.linalg.cond(m, 1)", "float64[] 10.76"},
      {"torch.linalg.matrix_exp(f(2, 2) * 3)", "float32[2, 2] -1.382 6.778 -6.778 32.51"},
      {"torch.linalg.matrix_power(f(2, 2), -3)", "float32[2, 2] -0.7256 0.2902 -0.2902 0.7256"},
      {"torch.linalg.cross(a(3), a(3) + 2)", "int64[3] -2 4 -2"},
  });
}

}  // namespace
}  // namespace relight
