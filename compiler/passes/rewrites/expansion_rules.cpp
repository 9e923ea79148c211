#include <algorithm>

#include <fmt/core.h>

#include "compiler/analysis/facts.h"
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

bool picks_from_something(const Match& match, const Var* index) {
  return index->layout() != nullptr && index->layout()->dtype == DType::int64 &&
         match.layout("x").rank() > 0 && typical_count(match["x"]) > 0;
}

bool has_plain_index(const Match& match) { return picks_from_something(match, match["index"]); }

Rewrite gather(std::string pattern, std::string replacement,
               std::function<bool(const Match&)> condition) {
  return {.pattern = std::move(pattern),
          .replacement = std::move(replacement),
          .condition = std::move(condition),
          .keeps_failures = true};
}

/// `x[index]` with one tensor of integers.
Rewrite leading_index(std::string_view ir_item, std::string_view item) {
  return gather(
      fmt::format("graph(%x, %indices : {}[]): %y = aten::index(%x, %indices) return (%y)",
                  ir_item),
      fmt::format(R"(
def forward(x, indices: List[{}]):
    index = unchecked_cast(Tensor, indices[0])
    size = x.size(0)
    ops.relight.check_indices(index, -size, size)
    wrapped = torch.where(index < 0, index + size, index)
    return ops.relight.pick(x.movedim(0, -1), wrapped.view(index.size() + [1] * (x.dim() - 1))))",
                  item),
      [](const Match& match) {
        const auto items = known_items(match["indices"], match["y"]->node(), match.aliases());
        return items && items->size() == 1 && picks_from_something(match, items->front());
      });
}

}  // namespace

Rule expand_attention() {
  static const Rule rule = rewriter({{R"(
graph(%q, %k, %v, %mask : Tensor?, %is_causal : bool, %scale : float?):
  %y = relight::attend_in_strips(%q, %k, %v, %mask, %is_causal, %scale)
  return (%y))",
                                      R"(
def forward(q, k, v, mask: Optional[Tensor], is_causal: bool, scale: Optional[float]):
    scores = ops.relight.attention_scores(q, k, mask, is_causal, scale)
    return torch.matmul(ops.relight.attention_weights(scores, mask is not None), v))"}});
  return rule;
}

Rule expand_batch_norms() {
  static const Rule rule = rewriter({constant_batch_norm(), batch_norm()});
  return rule;
}

Rule expand_gathers() {
  static const Rule rule = rewriter({
      gather(R"(graph(%x, %index, %padding : int, %scale : bool, %sparse : bool):
                  %y = aten::embedding(%x, %index, %padding, %scale, %sparse) return (%y))",
             R"(
def forward(x, index, padding: int, scale: bool, sparse: bool):
    ops.relight.check_indices(index, 0, x.size(0))
    return ops.relight.pick(x.t(), index.unsqueeze(-1)))",
             has_plain_index),
      gather("graph(%x, %dim : int, %index): %y = aten::index_select(%x, %dim, %index) return (%y)",
             R"(
def forward(x, dim: int, index):
    at = dim % x.dim()
    ops.relight.check_indices(index, 0, x.size(at))
    column = index.view([index.numel()] + [1] * (x.dim() - 1 - at))
    return ops.relight.pick(x.unsqueeze(-1).transpose(at, -1), column))",
             has_plain_index),
      gather(R"(graph(%x, %dim : int, %index, %sparse : bool):
                  %y = aten::gather(%x, %dim, %index, %sparse) return (%y))",
             R"(
def forward(x, dim: int, index, sparse: bool):
    at = dim % x.dim()
    ops.relight.check_indices(index, 0, x.size(at))
    return ops.relight.pick(x.unsqueeze(-1).transpose(at, -1), index))",
             [](const Match& match) {
               if (!has_plain_index(match) ||
                   match.layout("index").rank() != match.layout("x").rank())
                 return false;
               SymSizes sizes = match.layout("x").sizes;
               const int64_t dim = wrap_dim(match["dim"]->constant()->as_int(), std::ssize(sizes));
               sizes[dim] = match.layout("index").sizes[dim];
               return identical(sizes, match.layout("index").sizes);
             }),
      leading_index("Tensor?", "Optional[Tensor]"),
      leading_index("Tensor", "Tensor"),
  });
  return rule;
}

}  // namespace relight
