#include <algorithm>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"

namespace relight {
namespace {

constexpr const char* batch_norm_pattern = R"(
graph(%x, %w : Tensor?, %b : Tensor?, %mean, %var, %eps : float):
  %y = relight::normalize_channels(%x, %w, %b, %mean, %var, %eps)
  return (%y))";

/// This folds in far fewer steps than the general form.
Rewrite constant_batch_norm() {
  return {batch_norm_pattern, R"(
def forward(x, w: Optional[Tensor], b: Optional[Tensor], mean, var, eps: float):
    factors = ops.relight.channel_factors(mean, var, w, b, eps).view([2, -1] + [1] * (x.dim() - 2))
    y = x * factors[0] + factors[1]
    return y if ops.relight.has_channels_last(x) else y.contiguous())",
          [](const Match& match) {
            const DType dtype = match.layout("x").dtype;
            return widened(dtype) == dtype && typical_count(match["mean"]) > 0 &&
                   std::ranges::all_of(
                       std::array{"w", "b", "mean", "var", "eps"},
                       [&](const char* name) { return match[name]->constant() != nullptr; });
          }};
}

Rewrite batch_norm() {
  return {batch_norm_pattern,
          R"(
def forward(x, w: Optional[Tensor], b: Optional[Tensor], mean, var, eps: float):
    wide = torch.float64 if x.dtype == torch.float64 else torch.float32
    channels = [x.size(1)] + [1] * (x.dim() - 2)
    deviation = (var.to(wide).reshape(channels) + eps).sqrt()
    scale = deviation.reciprocal() if w is None else w.to(wide).reshape(channels) / deviation
    shift = -mean.to(wide).reshape(channels) * scale
    if b is not None:
        shift = shift + b.to(wide).reshape(channels)
    y = (x.to(wide) * scale + shift).to(x.dtype)
    return y if ops.relight.has_channels_last(x) else y.contiguous())"};
}

}  // namespace

Rule expand_batch_norms() {
  static const Rule rule = rewriter({constant_batch_norm(), batch_norm()});
  return rule;
}

}  // namespace relight
