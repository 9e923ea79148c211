// The derivatives of factorizations and linear systems, which work in float64 as those do.

#include "runtime/autograd/derivatives.h"

#include <fmt/core.h>

#include "runtime/ops/linalg/families.h"

namespace relight {
namespace {

void differentiate_systems(Derivatives& all) {
  constexpr std::string_view triangular =
      "ops.relight.solve_triangular(self.mT, grad, not upper, unit)";
  all.add({"relight::solve_triangular"}, {{"self", fmt::format(R"(
      full = -{} @ result.mT
      full.triu(int(unit)) if upper else full.tril(-int(unit)))",
                                                               triangular)},
                                          {"other", std::string(triangular)}});
  all.add({"relight::solve_small"}, {{"A", "-ops.relight.solve_small(A.mT, grad) @ result.mT"},
                                     {"B", "ops.relight.solve_small(A.mT, grad)"}});
  all.add({"relight::lu"}, R"(
      if grad.size(-1) != grad.size(-2):
          ops.relight.unsupported("relight has no derivative of an LU factorization that is not square")
      lower = result0.tril(-1) + torch.eye(grad.size(-1), dtype=grad.dtype)
      inner = (lower.mT @ grad.tril(-1)).tril(-1) + (grad.triu() @ result0.triu().mT).triu()
      left = ops.relight.solve_triangular(result0.mT, inner, True, True)
      swapped = ops.relight.solve_triangular(result0, left.mT, True, False).mT
      rows = ops.relight.row_origins(result1, grad.size(-1)).argsort(-1).unsqueeze(-1)
      swapped.gather(-2, rows.expand_as(swapped)))");
  all.add({"relight::cholesky"}, R"(
      half = (result0.mT @ grad).tril()
      left = ops.relight.solve_triangular(result0.mT, 0.5 * (half + half.tril(-1).mT), True, False)
      ops.relight.solve_triangular(result0.mT, left.mT, True, False).mT)");
}

void differentiate_qr(Derivatives& all) {
  // Each factor's gradient gives a square matrix `mixed`, and one further term for some shapes.
  const auto rule = [](std::string_view mixed, std::string_view tall, std::string_view wide) {
    return fmt::format(R"(
      q, r, order = result0, result1, result0.size(-1)
      if order > r.size(-1):
          ops.relight.unsupported("a complete QR factorization of a tall matrix has no derivative")
      mixed = {}
      if order == r.size(-1):
          spread = q @ (mixed.triu() + mixed.triu(1).mT){}
          gradient = ops.relight.solve_triangular(r, spread.mT, True, False).mT
      else:
          spread = q @ (mixed.mT - mixed).tril()
          square = ops.relight.solve_triangular(r.narrow(-1, 0, order), spread.mT, True, False).mT
          gradient = ops.relight.resized(square, [r.size(-1)]){}
      gradient)",
                       mixed, tall, wide);
  };
  all.add({"relight::qr"}, {{"self", rule("-q.mT @ grad", " + grad", ""), 0},
                            {"self", rule("grad @ r.mT", "", " + q @ grad"), 1}});
}

void differentiate_spectra(Derivatives& all) {
  all.add({"relight::eigh"}, {{"self", "(result1 * grad.unsqueeze(-2)) @ result1.mT", 0},
                              {"self", R"(
      turns = result1.mT @ grad
      gaps = result0.unsqueeze(-2) - result0.unsqueeze(-1) + torch.eye(grad.size(-1))
      result1 @ (0.5 * (turns - turns.mT) / gaps) @ result1.mT)",
                               1}});

  // The rule for V is that for U, of the transposed matrix.
  const auto of_vectors = [](std::string_view own, std::string_view other, std::string_view turn) {
    return fmt::format(R"(
      values, order = result1.unsqueeze(-2), result1.size(-1)
      own, other, given = {}.narrow(-1, 0, order), {}.narrow(-1, 0, order), grad.narrow(-1, 0, order)
      turns = own.mT @ given
      gaps = values.square() - values.mT.square() + torch.eye(order)
      spread = own @ ((turns - turns.mT) / gaps * values)
      if own.size(-2) > order:
          spread = spread + (given - own @ turns) / values
      (spread @ other.mT){})",
                       own, other, turn);
  };
  all.add({"relight::svd"}, {{"self", of_vectors("result0", "result2", ""), 0},
                             {"self", R"(
      left, _, right = ops.relight.svd(self, False, True)
      (left * grad.unsqueeze(-2)) @ right.mT)",
                              1},
                             {"self", of_vectors("result2", "result0", ".mT"), 2}});
}

}  // namespace

void differentiate_linear_algebra(Derivatives& all) {
  differentiate_systems(all);
  differentiate_qr(all);
  differentiate_spectra(all);
}

}  // namespace relight
