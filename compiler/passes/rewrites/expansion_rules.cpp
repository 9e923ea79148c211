#include <algorithm>

#include <fmt/core.h>

#include "compiler/analysis/facts.h"
#include "compiler/analysis/fusion_group.h"
#include "compiler/ir/speculation.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"

namespace relight {
namespace {

// A generated product streams its weights once for every few rows. That beats a library's blocked
// product where there are few rows, or where the weights stay in the first cache.
constexpr int64_t most_rows = 8;
constexpr int64_t cached_weights = 4096;
constexpr int64_t most_constant_weights = int64_t{1} << 21;
/// Other weights cannot be packed.
constexpr int64_t most_variable_weights = int64_t{1} << 14;

/// Broadcasting asks which sizes are 1. If that has no usual answer, the expansion could not fuse.
bool may_broadcast(const Var* operand) {
  const Speculation& speculation = operand->node()->graph().speculation();
  return std::ranges::all_of(operand->layout()->sizes, [&](const SymInt& size) {
    return size.is_constant() || size.bounds().min > 1 ||
           speculation.may_assume({size, Condition::Relation::unequal, 1});
  });
}

/// `columns` is the number of results for each row.
bool is_small_product(const Match& match, const SymInt& columns) {
  const DType dtype = match.layout("y").dtype;
  const int64_t weights = typical_count(match["w"]);
  const bool is_constant = match["w"]->constant() != nullptr;
  // Constant weights have constant sizes, and give the product an order of their own.
  if (!is_constant && !(may_broadcast(match["x"]) && may_broadcast(match["w"]))) return false;
  if (!is_floating(dtype) || widened(dtype) != dtype || weights == 0 ||
      weights > (is_constant ? most_constant_weights : most_variable_weights)) {
    return false;
  }
  return typical_count(match["y"]) <= most_rows * columns.hint() || weights <= cached_weights;
}

/// Folding turns this copy into a constant that nothing can write, which a kernel may then pack.
std::string weights(bool is_constant) { return is_constant ? "ops.relight.compact(w)" : "w"; }

bool has_constant_weights(const Match& match) { return match["w"]->constant() != nullptr; }

Rewrite linear(bool is_constant) {
  return {"graph(%x, %w, %b : Tensor?): %y = aten::linear(%x, %w, %b) return (%y)",
          fmt::format(R"(
def forward(x, w, b: Optional[Tensor]):
    y = (x.unsqueeze(-2) * {}).sum(-1)
    return y if b is None else y + b)",
                      weights(is_constant)),
          [=](const Match& match) {
            const SymLayout* bias = match["b"]->layout();
            return has_constant_weights(match) == is_constant && match.layout("w").rank() == 2 &&
                   (bias == nullptr || bias->rank() == 1) &&
                   is_small_product(match, match.layout("w").sizes[0]);
          }};
}

Rewrite matrix_product(std::string_view name, bool is_constant) {
  return {fmt::format("graph(%x, %w): %y = {}(%x, %w) return (%y)", name),
          fmt::format("def forward(x, w): return (x.unsqueeze(-1) * {}.unsqueeze(-3)).sum(-2)",
                      weights(is_constant)),
          [=](const Match& match) {
            return has_constant_weights(match) == is_constant && match.layout("x").rank() >= 2 &&
                   match.layout("w").rank() >= 2 &&
                   is_small_product(match, match.layout("w").sizes.back());
          }};
}

/// The padding is a concatenation, so that the kernel before writes straight into its middle.
Rewrite convolution_1d() {
  return {R"(
graph(%x, %w, %b : Tensor?, %stride : int[], %padding : int[], %dilation : int[]):
  %y = relight::convolution(%x, %w, %b, %stride, %padding, %dilation, 1)
  return (%y))",
          R"(
def forward(x, w, b: Optional[Tensor], stride: List[int], padding: List[int], dilation: List[int]):
    if padding[0] > 0:
        margin = x.new_zeros([x.size(0), x.size(1), padding[0]])
        x = torch.cat([margin, x, margin], 2)
    windows = x.unfold(2, (w.size(2) - 1) * dilation[0] + 1, stride[0])[..., ::dilation[0]]
    y = (windows.unsqueeze(1) * ops.relight.compact(w).unsqueeze(2)).sum([2, 4])
    return y if b is None else y + b.unsqueeze(1))",
          [](const Match& match) {
            const auto is_constant = [&](const char* name) {
              return match[name]->constant() != nullptr;
            };
            return match.layout("w").rank() == 3 && match.layout("x").rank() == 3 &&
                   std::ranges::all_of(std::array{"w", "stride", "padding", "dilation"},
                                       is_constant) &&
                   typical_count(match["y"]) <= most_rows * match.layout("w").sizes[0].hint() &&
                   is_small_product(match, match.layout("w").sizes[0]);
          }};
}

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

Rule expand_small_products() {
  static const Rule rule = [] {
    std::vector<Rewrite> rewrites = {convolution_1d()};
    for (const bool is_constant : {true, false}) {
      rewrites.push_back(linear(is_constant));
      for (const char* name : {"aten::mm", "aten::matmul", "aten::bmm"}) {
        rewrites.push_back(matrix_product(name, is_constant));
      }
    }
    return rewriter(rewrites);
  }();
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
