// The derivatives of reductions, scans and distances.

#include "runtime/autograd/derivatives.h"

#include <fmt/core.h>

#include "runtime/ops/reductions/families.h"

namespace relight {
namespace {

/// `dims` is the expression for the reduced dimensions, which the text knows by that name. Its
/// `spread` is the gradient in a form that broadcasts against the operand.
std::string over(std::string_view dims, std::string_view text) {
  return fmt::format(R"(
      dims = {}
      spread = ops.relight.unreduced(grad, operand, dims)
      {})",
                     dims, text);
}

constexpr std::string_view every_dim = "annotate(List[int], [])";

void differentiate_totals(Derivatives& all) {
  constexpr std::string_view sum = "spread.expand(operand.size())";
  constexpr std::string_view mean =
      "(spread / ops.relight.reduced_count(operand, dims)).expand(operand.size())";
  all.add({"aten::sum."}, over(every_dim, sum));
  all.add({"aten::sum.dim_IntList"}, over("dim", sum));
  all.add({"aten::mean."}, over(every_dim, mean));
  all.add({"aten::mean.dim", "relight::center"}, over("dim", mean));
  all.add({"aten::nansum"}, over("dim", "spread * ~self.isnan()"));
  all.add({"aten::nanmean"}, over("dim", R"(counts = ~self.isnan()
      spread / counts.sum(dims, True) * counts)"));
  all.add({"relight::mean_square"},
          over("dim", R"(count = float(ops.relight.reduced_count(operand, dims))
      spread * 2 / max(count - float(correction), 0.) * self)"));

  // Dividing the product by each factor would fail at a zero.
  constexpr std::string_view product_of_the_others = R"(
      size = factors.size(at)
      pads = [0, 0] * (factors.dim() - 1 - at % factors.dim()) + [1, 0]
      before = torch.pad(factors, pads, value=1.).narrow(at, 0, size).cumprod(at)
      behind = torch.pad(factors.flip([at]), pads, value=1.).narrow(at, 0, size).cumprod(at)
      spread * (before * behind.flip([at])).reshape(operand.size()))";
  all.add({"aten::prod."},
          over(every_dim, fmt::format("factors, at = self.flatten(), 0{}", product_of_the_others)));
  all.add({"aten::prod.dim_int"},
          over("[dim]",
               fmt::format("factors, at = torch.atleast_1d(self), dim{}", product_of_the_others)));
}

void differentiate_extrema(Derivatives& all) {
  constexpr std::string_view shared_by_ties =
      R"(winner = ops.relight.unreduced(result, operand, dims)
      ties = (self == winner) | (self.isnan() & winner.isnan())
      spread / ties.sum(dims, True) * ties)";
  all.add({"aten::max.", "aten::min."}, over(every_dim, shared_by_ties));
  all.add({"aten::amax", "aten::amin"}, over("dim", shared_by_ties));
  all.add({"aten::max.dim", "aten::min.dim"},
          over("[dim]", R"(winners = ops.relight.unreduced(result1, operand, dims)
      grad.new_zeros(operand.size()).scatter_(dim, winners, spread))"));
  // What is subtracted to keep exponentials small has no effect on the final result.
  all.add({"relight::peak", "relight::finite_peak"}, no_gradient);
  all.add({"relight::exp_difference"}, {{"self", "grad * result"}, {"peak", "-grad * result"}});
  all.add({"relight::deviation"}, "torch.where(result == 0, 0., grad / (2 * result))");
}

void differentiate_norms(Derivatives& all) {
  const auto norm = [](std::string_view text) {
    return over("dim",
                fmt::format("norm = ops.relight.unreduced(result, operand, dims)\n      {}", text));
  };
  all.add({"relight::norm_zero"}, "grad.new_zeros(operand.size())");
  all.add({"relight::norm_one"}, over("dim", "spread * self.sgn().conj()"));
  all.add({"relight::norm_two"}, norm("spread * torch.where(norm == 0, 0., self.conj() / norm)"));
  all.add({"relight::norm_greatest", "relight::norm_least"},
          norm(R"(ties = (self.abs() == norm) | self.isnan()
      spread / ties.sum(dims, True) * ties * self.sgn().conj())"));
  all.add({"relight::norm_general"}, norm(R"(shares = (self.abs() / norm).pow(float(ord) - 1)
      spread * torch.where((self == 0) | (norm == 0), 0., self.sgn().conj() * shares))"));

  constexpr std::string_view slopes = R"(
      gaps, norm = x1.unsqueeze(-2) - x2.unsqueeze(-3), result.unsqueeze(-1)
      if p == 0.:
          shares = torch.zeros_like(gaps)
      elif p == float("inf"):
          shares = (gaps.abs() == norm).to(gaps.dtype)
      else:
          shares = (gaps.abs() / norm).pow(p - 1)
      slopes = grad.unsqueeze(-1) * torch.where(gaps == 0, 0., gaps.sgn() * shares)
      )";
  all.add({"relight::distances"}, {{"x1", fmt::format("{}slopes.sum([-2])", slopes)},
                                   {"x2", fmt::format("{}-slopes.sum([-3])", slopes)}});
}

void differentiate_scans(Derivatives& all) {
  all.add({"aten::cumsum"}, "grad.flip([dim]).cumsum(dim).flip([dim])");
  // The first zero is left out of the products, and comes back as a factor of all behind it.
  all.add({"aten::cumprod"}, R"(
      zeros = (self == 0).cumsum(dim)
      is_first = (self == 0) & (zeros == 1)
      divisors = torch.where(self == 0, 1., self)
      plain = (grad * result).flip([dim]).cumsum(dim).flip([dim]) / divisors
      without = (grad * torch.where(is_first, 1., self).cumprod(dim)).flip([dim]).cumsum(dim).flip([dim])
      behind = torch.where(is_first, self, 0.).sum([dim], True) * without / divisors
      torch.where(zeros == 0, plain, torch.where(is_first, without, behind)))");
  all.add({"aten::logcumsumexp"}, R"(
      logarithms = grad.abs().log() - result
      total = torch.zeros_like(grad)
      for sign in (1., -1.):
          terms = torch.where(grad * sign > 0, logarithms, float("-inf"))
          total = total + sign * (terms.flip([dim]).logcumsumexp(dim).flip([dim]) + self).exp()
      total)");
}

}  // namespace

void differentiate_reductions(Derivatives& all) {
  differentiate_totals(all);
  differentiate_extrema(all);
  differentiate_norms(all);
  differentiate_scans(all);
}

}  // namespace relight
