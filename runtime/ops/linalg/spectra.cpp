// Orthogonal factorizations, what follows from singular values, and functions of matrices.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/linalg/families.h"

namespace relight {
namespace {

void define_qr(Registry& registry) {
  registry.add(
      composite(R"(aten::linalg_qr(Tensor A, str mode="reduced") -> (Tensor Q, Tensor R))", R"(
      dtype = ops.relight.matrix_dtype(A)
      if mode != "reduced" and mode != "complete" and mode != "r":
          raise RuntimeError("linalg.qr: the mode must be 'reduced', 'complete' or 'r'")
      Q, R = ops.relight.qr(A, mode == "complete")
      return (A.new_zeros([0]) if mode == "r" else Q.to(dtype)), R.to(dtype)
  )"));
  registry.add(composite("aten::qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)",
                         R"(return torch.linalg_qr(self, "reduced" if some else "complete"))"));
}

void define_eigenvalues(Registry& registry) {
  registry.add(
      composite("aten::_linalg_eigh(Tensor A, str UPLO=\"L\", bool compute_v=True) -> "
                "(Tensor eigenvalues, Tensor eigenvectors)",
                R"(
      dtype = ops.relight.matrix_dtype(A, True)
      is_upper = UPLO == "U" or UPLO == "u"
      if not is_upper and UPLO != "L" and UPLO != "l":
          raise RuntimeError("linalg.eigh: UPLO must be 'L' or 'U'")
      values, vectors = ops.relight.eigh(A.transpose(-1, -2) if is_upper else A)
      return values.to(dtype), (vectors.to(dtype) if compute_v else A.new_zeros([0]))
  )"));
  registry.add(composite(
      R"(aten::linalg_eigh(Tensor self, str UPLO="L") -> (Tensor eigenvalues, Tensor eigenvectors))",
      "return torch._linalg_eigh(self, UPLO)"));
  registry.add(composite(R"(aten::linalg_eigvalsh(Tensor self, str UPLO="L") -> Tensor)",
                         "return torch._linalg_eigh(self, UPLO, False)[0]"));
}

void define_singular_values(Registry& registry) {
  registry.add(
      composite("aten::_linalg_svd(Tensor A, bool full_matrices=False, bool compute_uv=True, *, "
                "str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)",
                R"(
      dtype = ops.relight.matrix_dtype(A)
      U, S, V = ops.relight.svd(A, full_matrices, compute_uv)
      if compute_uv:
          return U.to(dtype), S.to(dtype), V.transpose(-1, -2).to(dtype)
      return A.new_zeros([0]), S.to(dtype), A.new_zeros([0])
  )"));
  registry.add(
      composite("aten::linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> "
                "(Tensor U, Tensor S, Tensor Vh)",
                "return torch._linalg_svd(A, full_matrices)"));
  registry.add(composite("aten::linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor",
                         "return torch._linalg_svd(A, False, False)[1]"));
  registry.add(
      composite("aten::svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor "
                "S, Tensor V)",
                R"(
      U, S, Vh = torch._linalg_svd(self, not some, compute_uv)
      if compute_uv:
          return U, S, Vh.transpose(-1, -2)
      batch, rows, columns = self.size()[:-2], self.size(-2), self.size(-1)
      return self.new_zeros(batch + [rows, rows]), S, self.new_zeros(batch + [columns, columns])
  )"));
}

/// `pinv` and `matrix_rank` take their tolerances in the same four ways.
void define_tolerances(Registry& registry, std::string_view name, std::string_view self,
                       std::string_view body) {
  registry.add(composite(fmt::format("aten::{}.atol_rtol_tensor(Tensor {}, *, Tensor? atol=None, "
                                     "Tensor? rtol=None, bool hermitian=False) -> Tensor",
                                     name, self),
                         body));
  registry.add(composite(fmt::format("aten::{}.atol_rtol_float(Tensor self, *, float? atol=None, "
                                     "float? rtol=None, bool hermitian=False) -> Tensor",
                                     name),
                         fmt::format(R"(
      absolute = torch.scalar_tensor(0. if atol is None else atol, dtype=torch.float64)
      if rtol is None:
          return torch.{0}(self, atol=absolute, hermitian=hermitian)
      relative = torch.scalar_tensor(rtol, dtype=torch.float64)
      return torch.{0}(self, atol=absolute, rtol=relative, hermitian=hermitian)
  )",
                                     name)));
}

void define_ranks(Registry& registry) {
  // Which of the singular values of A count as more than zero.
  registry.add(composite(
      "relight::is_significant(Tensor A, Tensor values, Tensor? atol, Tensor? rtol) -> Tensor", R"(
      epsilon = 2. ** (-23 if ops.relight.matrix_dtype(A) == torch.float32 else -52)
      absolute = values.new_zeros([]) if atol is None else atol.double()
      if rtol is None:
          relative = (absolute <= 0).double() * (epsilon * max(A.size(-2), A.size(-1)))
      else:
          relative = rtol.double()
      if values.size(-1) == 0:
          return values > 0
      return values > torch.maximum(absolute, relative * values.select(-1, 0)).unsqueeze(-1)
  )"));
  registry.add(composite("relight::as_hermitian(Tensor(a) A, bool hermitian) -> Tensor(a)",
                         "return A.tril() + A.tril(-1).transpose(-1, -2) if hermitian else A"));

  define_tolerances(registry, "linalg_pinv", "self", R"(
      U, S, V = ops.relight.svd(ops.relight.as_hermitian(self, hermitian), False, True)
      inverses = S.reciprocal().masked_fill(~ops.relight.is_significant(self, S, atol, rtol), 0)
      return ((V * inverses.unsqueeze(-2)) @ U.transpose(-1, -2)).to(self.dtype)
  )");
  define_tolerances(registry, "linalg_matrix_rank", "input", R"(
      S = ops.relight.svd(ops.relight.as_hermitian(input, hermitian), False, False)[1]
      return ops.relight.is_significant(input, S, atol, rtol).sum(-1)
  )");
  constexpr std::string_view by_rcond =
      "return torch.linalg_pinv(self, rtol=rcond, hermitian=hermitian)";
  registry.add(composite(
      "aten::linalg_pinv(Tensor self, float rcond, bool hermitian=False) -> Tensor", by_rcond));
  registry.add(composite(
      "aten::linalg_pinv.rcond_tensor(Tensor self, Tensor rcond, bool hermitian=False) -> Tensor",
      by_rcond));
  registry.add(composite("aten::pinverse(Tensor self, float rcond=1e-15) -> Tensor",
                         "return torch.linalg_pinv(self, rtol=rcond)"));
  registry.add(
      composite("aten::linalg_matrix_rank(Tensor self, float tol, bool hermitian=False) -> Tensor",
                "return torch.linalg_matrix_rank(self, atol=tol, rtol=0., hermitian=hermitian)"));
  registry.add(composite(
      "aten::linalg_matrix_rank.tol_tensor(Tensor input, Tensor tol, bool hermitian=False) -> "
      "Tensor",
      "return torch.linalg_matrix_rank(input, atol=tol, rtol=tol * 0, hermitian=hermitian)"));
}

/// Every driver finds the solution of least norm. They differ in which other results they give.
void define_least_squares(Registry& registry) {
  registry.add(composite(
      "aten::linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> "
      "(Tensor solution, Tensor residuals, Tensor rank, Tensor singular_values)",
      R"(
      dtype = ops.relight.system_dtype(self, b, False)
      method = "gelsy" if driver is None else driver
      if method not in ["gels", "gelsy", "gelsd", "gelss"]:
          raise RuntimeError("linalg.lstsq: the driver must be gels, gelsy, gelsd or gelss")
      has_vectors = ops.relight.has_vector_side(self, b)
      B = (b.unsqueeze(-1) if has_vectors else b).double()

      U, S, V = ops.relight.svd(self, False, True)
      if rcond is None or rcond < 0:
          is_kept = ops.relight.is_significant(self, S, None, None)
      else:
          is_kept = ops.relight.is_significant(self, S, None, S.new_full([], rcond))
      X = (V * S.reciprocal().masked_fill(~is_kept, 0).unsqueeze(-2)) @ (U.transpose(-1, -2) @ B)
      rank = is_kept.sum(-1)

      residuals = self.new_zeros([0])
      if method != "gelsy" and self.size(-2) > self.size(-1) and bool(is_kept.all()):
          residuals = (self.double() @ X - B).square().sum(-2).to(dtype)
      return ((X.squeeze(-1) if has_vectors else X).to(dtype), residuals,
              rank.new_zeros([0]) if method == "gels" else rank,
              S.to(dtype) if method == "gelsd" or method == "gelss" else self.new_zeros([0]))
  )"));
}

void define_matrix_norms(Registry& registry) {
  // The singular values of the matrices in two dimensions, in place of the first of those.
  registry.add(composite("relight::singular_values_along(Tensor self, int[] dim) -> Tensor", R"(
      values = torch.linalg_svdvals(self.movedim(dim, [-2, -1]))
      return values.unsqueeze(-1).movedim([-2, -1], dim)
  )"));
  registry.add(composite(
      "relight::norm_operand(Tensor(a) self, int[] dim, ScalarType? dtype) -> Tensor(a)", R"(
      if self.dim() < 2 or len(dim) != 2 or (dim[0] - dim[1]) % self.dim() == 0:
          raise RuntimeError("a matrix norm needs two different dimensions")
      if not (self.is_floating_point() or self.is_complex()):
          raise RuntimeError("a matrix norm needs a floating or complex tensor")
      return self if dtype is None else self.to(dtype)
  )"));
  registry.add(composite(
      "aten::linalg_matrix_norm(Tensor self, Scalar ord, int[] dim=[-2, -1], bool keepdim=False, "
      "*, ScalarType? dtype=None) -> Tensor",
      R"(
      A = ops.relight.norm_operand(self, dim, dtype)
      order = abs(float(ord))
      if order == 2.:
          terms = ops.relight.singular_values_along(A, dim)
      elif order == 1. or order == float("inf"):
          terms = A.abs().sum([dim[0] if order == 1. else dim[1]], True)
      else:
          raise RuntimeError("the order of a matrix norm must be 1, 2 or inf, with either sign")
      if float(ord) < 0:
          return terms.amin(dim, keepdim)
      return terms.amax(dim, keepdim) if terms.numel() > 0 else terms.sum(dim, keepdim)
  )"));
  registry.add(composite(
      "aten::linalg_matrix_norm.str_ord(Tensor self, str ord=\"fro\", int[] dim=[-2, -1], "
      "bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
      R"(
      A = ops.relight.norm_operand(self, dim, dtype)
      if ord == "fro":
          return torch.linalg_vector_norm(A, 2, dim, keepdim)
      if ord != "nuc":
          raise RuntimeError("a matrix norm's name must be 'fro' or 'nuc'")
      return ops.relight.singular_values_along(A, dim).sum(dim, keepdim)
  )"));
  registry.add(composite(
      "aten::linalg_norm.ord_str(Tensor self, str ord, int[1]? dim=None, bool keepdim=False, *, "
      "ScalarType? dtype=None) -> Tensor",
      R"(
      dims = ops.relight.dim_range(0, self.dim()) if dim is None else dim
      return torch.linalg_matrix_norm(self, ord, dims, keepdim, dtype=dtype)
  )"));
  registry.add(composite("aten::nuclear_norm(Tensor self, bool keepdim=False) -> Tensor",
                         R"(return torch.linalg_norm(self, "nuc", None, keepdim))"));
  registry.add(
      composite("aten::nuclear_norm.dim(Tensor self, int[2] dim, bool keepdim=False) -> Tensor",
                R"(return torch.linalg_matrix_norm(self, "nuc", dim, keepdim))"));
}

void define_conditions(Registry& registry) {
  const auto by_inverse = [](std::string_view order) {
    return fmt::format(R"(
      inverse, info = torch.linalg_inv_ex(self)
      product = torch.linalg_matrix_norm(self, {0}) * torch.linalg_matrix_norm(inverse, {0})
      return product.masked_fill(info != 0, float("inf"))
    )",
                       order);
  };
  registry.add(composite("aten::linalg_cond(Tensor self, Scalar? p=None) -> Tensor", R"(
      order = 2. if p is None else float(p)
      if abs(order) == 2.:
          return torch.linalg_matrix_norm(self, order) / torch.linalg_matrix_norm(self, -order)
  )" + by_inverse("order")));
  registry.add(composite("aten::linalg_cond.p_str(Tensor self, str p) -> Tensor", by_inverse("p")));
}

void define_matrix_functions(Registry& registry) {
  for (const std::string_view prefix : {"", "linalg_"}) {
    registry.add(
        composite(fmt::format("aten::{}matrix_power(Tensor self, int n) -> Tensor", prefix), R"(
        if self.dim() < 2 or self.size(-2) != self.size(-1):
            raise RuntimeError("matrix_power(): expected square matrices")
        # A copy has a history, so the zeroth power has a gradient, which is zero.
        power = self.clone(memory_format=0).copy_(torch.eye(self.size(-1), dtype=self.dtype))
        square = torch.linalg_inv(self) if n < 0 else self
        rest = abs(n)
        while rest > 0:
            if rest % 2 == 1:
                power = power @ square
            rest = rest // 2
            if rest > 0:
                square = square @ square
        return power
    )"));
    // Halves the matrices until their norm is at most 1, where Taylor's series needs few terms.
    registry.add(composite(fmt::format("aten::{}matrix_exp(Tensor self) -> Tensor", prefix), R"(
        dtype = ops.relight.matrix_dtype(self, True)
        if self.numel() == 0:
            return self.clone()
        norms = torch.linalg_matrix_norm(self.double(), 1, [-2, -1], True)
        halvings = norms.log2().ceil().nan_to_num(0., 0., 0.).clamp(min=0)
        small = self.double() / torch.pow(2., halvings)
        identity = torch.eye(self.size(-1), dtype=torch.float64)
        result = identity
        for term in range(18, 0, -1):
            result = identity + small @ result / term
        for step in range(int(halvings.max())):
            result = torch.where(halvings > step, result @ result, result)
        return result.to(dtype)
    )"));
  }
}

void define_arrangements(Registry& registry) {
  registry.add(
      composite("aten::linalg_matmul(Tensor self, Tensor other) -> Tensor", "return self @ other"));
  registry.add(composite("aten::linalg_multi_dot(Tensor[] tensors) -> Tensor", R"(
      product = tensors[0] @ tensors[1]
      for factor in tensors[2:]:
          product = product @ factor
      return product
  )"));
  registry.add(composite(
      "aten::linalg_diagonal(Tensor(a) A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor(a)",
      "return A.diagonal(offset, dim1, dim2)"));
  registry.add(composite("aten::linalg_vander(Tensor x, *, SymInt? N=None) -> Tensor", R"(
      bases = torch.atleast_1d(x).unsqueeze(-1)
      return torch.pow(bases, torch.arange(bases.size(-2) if N is None else N))
  )"));
  registry.add(composite("aten::vander(Tensor x, int? N=None, bool increasing=False) -> Tensor", R"(
      if x.dim() != 1:
          raise RuntimeError("vander(): expected a vector")
      powers = torch.linalg_vander(x, N=N)
      return powers if increasing else powers.flip([-1])
  )"));
}

}  // namespace

void define_matrix_spectra(Registry& registry) {
  define_qr(registry);
  define_eigenvalues(registry);
  define_singular_values(registry);
  define_ranks(registry);
  define_least_squares(registry);
  define_matrix_norms(registry);
  define_conditions(registry);
  define_matrix_functions(registry);
  define_arrangements(registry);
}

}  // namespace relight
