// Linear systems, inverses and determinants, by way of triangular factors.

#include "runtime/operator/define.h"
#include "runtime/ops/linalg/families.h"

namespace relight {
namespace {

void define_checks(Registry& registry) {
  registry.add(composite("relight::system_dtype(Tensor A, Tensor B, bool square=True) -> int", R"(
      dtype = ops.relight.matrix_dtype(A, square)
      if B.dtype != dtype:
          raise RuntimeError("both sides of a linear system must have one dtype")
      return dtype
  )"));
  // Whether B holds vectors rather than matrices.
  registry.add(composite("relight::has_vector_side(Tensor A, Tensor B) -> bool",
                         "return B.dim() == 1 or B.size() == A.size()[:-1]"));
  registry.add(composite(
      "aten::_linalg_check_errors(Tensor info, str api_name, *, bool is_matrix) -> ()", R"(
      if bool(info.any()):
          flaw = "not positive-definite" if "cholesky" in api_name else "singular"
          raise RuntimeError(api_name + ": the input matrix is " + flaw)
  )"));
}

void define_lu(Registry& registry) {
  registry.add(composite(
      "aten::linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> "
      "(Tensor LU, Tensor pivots, Tensor info)",
      R"(
      dtype = ops.relight.matrix_dtype(A)
      if not pivot:
          ops.relight.unsupported("relight has no LU factorization without pivoting")
      factors, pivots, info = ops.relight.lu(A)
      if check_errors:
          torch._linalg_check_errors(info, "linalg.lu_factor", is_matrix=False)
      return factors.to(dtype), pivots, info
  )"));
  registry.add(composite(
      "aten::linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)", R"(
      factors, pivots, info = torch.linalg_lu_factor_ex(A, pivot=pivot, check_errors=True)
      return factors, pivots
  )"));
  registry.add(
      composite("aten::_lu_with_info(Tensor self, bool pivot=True, bool check_errors=True) -> "
                "(Tensor LU, Tensor pivots, Tensor info)",
                "return torch.linalg_lu_factor_ex(self, pivot=pivot)"));
  registry.add(
      composite("aten::lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, "
                "bool unpack_pivots=True) -> (Tensor P, Tensor L, Tensor U)",
                R"(
      dtype = ops.relight.matrix_dtype(LU_data)
      rows = LU_data.size(-2)
      order = min(rows, LU_data.size(-1))
      P, L, U = LU_data.new_zeros([0]), LU_data.new_zeros([0]), LU_data.new_zeros([0])
      if unpack_pivots:
          origins = ops.relight.row_origins(LU_pivots, rows)
          P = (torch.arange(rows).unsqueeze(1) == origins.unsqueeze(-2)).to(dtype)
      if unpack_data:
          L = LU_data.narrow(-1, 0, order).tril(-1) + torch.eye(rows, order, dtype=dtype)
          U = LU_data.narrow(-2, 0, order).triu()
      return P, L, U
  )"));
  registry.add(
      composite("aten::linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)",
                R"(
      factors, pivots, info = torch.linalg_lu_factor_ex(A, pivot=pivot)
      return torch.lu_unpack(factors, pivots)
  )"));
}

void define_lu_solutions(Registry& registry) {
  // Solves A X = B, or the same for the transpose of A, in float64.
  registry.add(composite(
      "relight::lu_solve(Tensor LU, Tensor pivots, Tensor B, bool transposed) -> Tensor", R"(
      if B.dim() < 2 or B.size(-2) != LU.size(-1) or pivots.size() != LU.size()[:-1]:
          raise RuntimeError("the sizes of a linear system's two sides do not agree")
      origins = ops.relight.row_origins(pivots, LU.size(-1)).unsqueeze(-1)
      if transposed:
          partial = ops.relight.solve_triangular(LU.transpose(-1, -2), B, False, False)
          swapped = ops.relight.solve_triangular(LU.transpose(-1, -2), partial, True, True)
          return swapped.gather(-2, origins.argsort(-2).expand_as(swapped))
      spread = torch.broadcast_tensors([B, origins])
      partial = ops.relight.solve_triangular(LU, spread[0].gather(-2, spread[1]), False, True)
      return ops.relight.solve_triangular(LU, partial, True, False)
  )"));
  registry.add(
      composite("aten::linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, "
                "bool adjoint=False) -> Tensor",
                R"(
      dtype = ops.relight.system_dtype(LU, B)
      solution = ops.relight.lu_solve(LU, pivots, B if left else B.transpose(-1, -2), left == adjoint)
      return (solution if left else solution.transpose(-1, -2)).to(dtype)
  )"));
  registry.add(composite("aten::lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor",
                         "return torch.linalg_lu_solve(LU_data, LU_pivots, self)"));

  registry.add(composite(
      "aten::_linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> "
      "(Tensor result, Tensor LU, Tensor pivots, Tensor info)",
      R"(
      dtype = ops.relight.system_dtype(A, B)
      factors, pivots, info = ops.relight.lu(A)
      if check_errors:
          torch._linalg_check_errors(info, "linalg.solve", is_matrix=False)
      if ops.relight.has_vector_side(A, B):
          solution = torch.linalg_lu_solve(factors, pivots, B.double().unsqueeze(-1), left=left)
          solution = solution.squeeze(-1)
      else:
          solution = torch.linalg_lu_solve(factors, pivots, B.double(), left=left)
      return solution.to(dtype), factors.to(dtype), pivots, info
  )"));
  registry.add(composite(
      "aten::linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> "
      "(Tensor result, Tensor info)",
      R"(
      results = torch._linalg_solve_ex(A, B, left=left, check_errors=check_errors)
      return results[0], results[3]
  )"));
  registry.add(composite("aten::linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor",
                         R"(
      has_vectors = ops.relight.has_vector_side(A, B)
      sides = B.unsqueeze(-1) if has_vectors else B
      if left and ops.relight.is_small_system(A, sides):
          solution = ops.relight.solve_small(A, sides)
          return solution.squeeze(-1) if has_vectors else solution
      else:
          return torch._linalg_solve_ex(A, B, left=left, check_errors=True)[0]
  )"));
}

void define_inverses(Registry& registry) {
  registry.add(composite(
      "aten::linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)",
      R"(
      dtype = ops.relight.matrix_dtype(A, True)
      factors, pivots, info = ops.relight.lu(A)
      if check_errors:
          torch._linalg_check_errors(info, "linalg.inv", is_matrix=False)
      return ops.relight.lu_solve(factors, pivots, torch.eye(A.size(-1)), False).to(dtype), info
  )"));
  registry.add(composite("aten::linalg_inv(Tensor A) -> Tensor",
                         R"(
      if ops.relight.is_small_system(A):
          return ops.relight.solve_small(A)
      else:
          return torch.linalg_inv_ex(A, check_errors=True)[0]
  )"));
  registry.add(composite("aten::inverse(Tensor self) -> Tensor", "return torch.linalg_inv(self)"));
  registry.add(composite("aten::linalg_tensorinv(Tensor self, int ind=2) -> Tensor", R"(
      inverse = torch.linalg_inv(self.flatten(0, ind - 1).flatten(1))
      return inverse.reshape(self.size()[ind:] + self.size()[:ind])
  )"));
  registry.add(composite(
      "aten::linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor", R"(
      A = self if dims is None else self.movedim(dims, [i - len(dims) for i in range(len(dims))])
      solution = torch.linalg_solve(A.reshape([other.numel(), -1]), other.flatten())
      return solution.reshape(A.size()[other.dim():])
  )"));
}

void define_determinants(Registry& registry) {
  // Numbers whose product is the determinant: U's diagonal, negated where rows were swapped.
  registry.add(composite("relight::signed_pivots(Tensor LU, Tensor pivots) -> Tensor", R"(
      diagonal = LU.diagonal(0, -2, -1)
      return torch.where(pivots == torch.arange(1, LU.size(-1) + 1), diagonal, -diagonal)
  )"));
  registry.add(
      composite("aten::_linalg_det(Tensor A) -> (Tensor result, Tensor LU, Tensor pivots)", R"(
      dtype = ops.relight.matrix_dtype(A, True)
      factors, pivots, info = ops.relight.lu(A)
      determinant = ops.relight.signed_pivots(factors, pivots).prod(-1)
      return determinant.to(dtype), factors.to(dtype), pivots
  )"));
  registry.add(
      composite("aten::_linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet, Tensor LU, "
                "Tensor pivots)",
                R"(
      dtype = ops.relight.matrix_dtype(A, True)
      factors, pivots, info = ops.relight.lu(A)
      terms = ops.relight.signed_pivots(factors, pivots)
      sign, logarithm = terms.sign().prod(-1), terms.abs().log().sum(-1)
      return sign.to(dtype), logarithm.to(dtype), factors.to(dtype), pivots
  )"));
  registry.add(composite("aten::linalg_det(Tensor A) -> Tensor", "return torch._linalg_det(A)[0]"));
  registry.add(composite("aten::det(Tensor self) -> Tensor", "return torch.linalg_det(self)"));
  registry.add(composite("aten::linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)", R"(
      results = torch._linalg_slogdet(A)
      return results[0], results[1]
  )"));
  registry.add(composite("aten::slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)",
                         "return torch.linalg_slogdet(self)"));
  registry.add(composite("aten::logdet(Tensor self) -> Tensor", R"(
      sign, logarithm = torch.linalg_slogdet(self)
      return logarithm.masked_fill(sign < 0, float("nan"))
  )"));
}

void define_triangular(Registry& registry) {
  registry.add(composite(
      "aten::linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, "
      "bool unitriangular=False) -> Tensor",
      R"(
      dtype = ops.relight.system_dtype(self, B)
      if left:
          return ops.relight.solve_triangular(self, B, upper, unitriangular).to(dtype)
      solution = ops.relight.solve_triangular(
          self.transpose(-1, -2), B.transpose(-1, -2), not upper, unitriangular)
      return solution.transpose(-1, -2).to(dtype)
  )"));
  registry.add(composite(
      "aten::triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, "
      "bool unitriangular=False) -> (Tensor solution, Tensor cloned_coefficient)",
      R"(
      solution = torch.linalg_solve_triangular(A.transpose(-1, -2) if transpose else A, self,
                                               upper=upper != transpose, unitriangular=unitriangular)
      return solution, A.expand(solution.size()[:-1] + [A.size(-1)]).clone()
  )"));
}

void define_cholesky(Registry& registry) {
  registry.add(composite(
      "aten::linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> "
      "(Tensor L, Tensor info)",
      R"(
      dtype = ops.relight.matrix_dtype(self, True)
      factor, info = ops.relight.cholesky(self.transpose(-1, -2) if upper else self)
      if check_errors:
          torch._linalg_check_errors(info, "linalg.cholesky", is_matrix=False)
      return (factor.transpose(-1, -2) if upper else factor).to(dtype), info
  )"));
  constexpr std::string_view checked =
      "return torch.linalg_cholesky_ex(self, upper=upper, check_errors=True)[0]";
  registry.add(
      composite("aten::linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor", checked));
  registry.add(composite("aten::cholesky(Tensor self, bool upper=False) -> Tensor", checked));
  registry.add(
      composite("aten::cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor", R"(
      dtype = ops.relight.system_dtype(input2, self)
      lower = input2.transpose(-1, -2) if upper else input2
      partial = ops.relight.solve_triangular(lower, self, False, False)
      return ops.relight.solve_triangular(lower.transpose(-1, -2), partial, True, False).to(dtype)
  )"));
  registry.add(composite("aten::cholesky_inverse(Tensor self, bool upper=False) -> Tensor", R"(
      torch._linalg_check_errors(self.diagonal(0, -2, -1) == 0, "inverse", is_matrix=False)
      return torch.cholesky_solve(torch.eye(self.size(-1), dtype=self.dtype), self, upper)
  )"));
}

void define_cross_products(Registry& registry) {
  registry.add(
      composite("aten::linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor", R"(
      if self.dim() != other.dim() or self.dtype != other.dtype:
          raise RuntimeError("cross(): the tensors must have one rank and one dtype")
      if self.size(dim) != 3 or other.size(dim) != 3:
          raise RuntimeError("cross(): the dimension must have size 3")
      a, b = self.unbind(dim), other.unbind(dim)
      return torch.stack(
          [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]], dim)
  )"));
  registry.add(composite("aten::cross(Tensor self, Tensor other, int? dim=None) -> Tensor", R"(
      if dim is not None:
          return torch.linalg_cross(self, other, dim=dim)
      first = 0
      while first < self.dim() - 1 and self.size(first) != 3:
          first += 1
      return torch.linalg_cross(self, other, dim=first)
  )"));
}

}  // namespace

void define_linear_systems(Registry& registry) {
  define_checks(registry);
  define_small_systems(registry);
  define_lu(registry);
  define_lu_solutions(registry);
  define_inverses(registry);
  define_determinants(registry);
  define_triangular(registry);
  define_cholesky(registry);
  define_cross_products(registry);
}

}  // namespace relight
