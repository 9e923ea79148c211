// Values at fractions of the way through sorted elements.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/ordering/families.h"

namespace relight {

void define_quantiles(Registry& registry) {
  // Replaces the last dimension by one with an element for each of the vector `q`. NaN sorts last,
  // so a line that has one and may not ignore it takes its last element.
  registry.add(composite(
      "relight::line_quantiles(Tensor self, Tensor q, str interpolation, bool ignores_nan) -> "
      "Tensor",
      R"(
      ordered = self.sort()[0]
      last = self.size(-1) - 1
      nans = ordered.isnan().sum([-1], True)
      if ignores_nan:
          ranks = q * (last - nans).clamp_min(0)
      else:
          ranks = torch.where(nans > 0, last, q * last)
      below = ordered.gather(-1, ranks.long())
      above = ordered.gather(-1, ranks.ceil().long())
      if interpolation == "linear":
          return below.lerp(above, ranks.frac())
      elif interpolation == "midpoint":
          return below.lerp(above, 0.5)
      elif interpolation == "lower":
          return below
      elif interpolation == "higher":
          return above
      elif interpolation == "nearest":
          return ordered.gather(-1, ranks.round().long())
      else:
          raise RuntimeError("interpolation must be linear, lower, higher, midpoint or nearest")
  )"));
  registry.add(composite(
      "relight::quantile(Tensor self, Tensor q, int? dim, bool keepdim, str interpolation, bool "
      "ignores_nan) -> Tensor",
      R"(
      if self.numel() == 0 or (self.dtype != torch.float32 and self.dtype != torch.float64):
          raise RuntimeError("quantile(): the input must be non-empty, and float32 or float64")
      if q.dim() > 1 or q.dtype != self.dtype:
          raise RuntimeError("quantile(): q must be a scalar or a vector of the input's dtype")
      if not bool(((q >= 0) & (q <= 1)).all()):
          raise RuntimeError("quantile(): q must be in the range [0, 1]")
      lines = self.flatten() if dim is None or self.dim() == 0 else self.movedim(dim, -1)
      found = ops.relight.line_quantiles(lines, q.flatten(), interpolation, ignores_nan)
      result = ops.relight.compact(found.movedim(-1, 0))
      if keepdim:
          if dim is None or self.dim() == 0:
              result = result.view([q.numel()] + [1] * self.dim())
          else:
              result = result.unsqueeze(dim % self.dim() + 1)
      return result if q.dim() == 1 else result[0]
  )"));

  constexpr std::string_view options =
      "int? dim=None, bool keepdim=False, *, str interpolation=\"linear\"";
  for (const auto& [name, ignores_nan] :
       {std::pair{"quantile", "False"}, {"nanquantile", "True"}}) {
    const auto call_with = [&](std::string_view q) {
      return fmt::format("return ops.relight.quantile(self, {}, dim, keepdim, interpolation, {})",
                         q, ignores_nan);
    };
    registry.add(
        composite(fmt::format("aten::{}(Tensor self, Tensor q, {}) -> Tensor", name, options),
                  call_with("q")));
    registry.add(
        composite(fmt::format("aten::{}.scalar(Tensor self, float q, {}) -> Tensor", name, options),
                  call_with("ops.relight.scalar_tensor(q, self.dtype)")));
  }
}

}  // namespace relight
