// Attention, above all that of a few queries on a cache, which is bound by reading that.

#include <fmt/core.h>

#include "compiler/analysis/facts.h"
#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"

namespace relight {
namespace {

/// More queries repay a copy of the keys, which lets their products chain.
constexpr int64_t few_queries = 8;

bool has_few_queries(const Match& match) {
  const SymLayout& queries = match.layout("x");
  return queries.rank() == 4 && queries.sizes[2].hint() <= few_queries && match.target().is_cpu();
}

Rewrite spelled_out() {
  return {R"(
graph(%q, %k, %v, %mask : Tensor?, %is_causal : bool, %scale : float?):
  %y = relight::attend_in_strips(%q, %k, %v, %mask, %is_causal, %scale)
  return (%y))",
          R"(
def forward(q, k, v, mask: Optional[Tensor], is_causal: bool, scale: Optional[float]):
    scores = ops.relight.attention_scores(q, k, mask, is_causal, scale)
    return torch.matmul(ops.relight.attention_weights(scores, mask is not None), v))"};
}

bool is_narrow_float(DType dtype) { return is_floating(dtype) && widened(dtype) != dtype; }

/// The steps from a cache `%c` to the right operand `%w` of a product.
struct Reading {
  bool widens;
  bool transposes;

  std::string parameters() const { return transposes ? ", %first : int, %second : int" : ""; }
  std::string signature() const { return transposes ? ", first: int, second: int" : ""; }
  std::string statements() const {
    const std::string_view wide = widens ? "%wide" : "%c";
    return fmt::format(
        "{} {} %y = aten::matmul(%x, {})", widens ? "%wide = relight::convert(%c, 6)" : "",
        transposes ? fmt::format("%w = aten::transpose({}, %first, %second)", wide) : "",
        transposes ? "%w" : wide);
  }
  bool keeps_heads(const Match& match) const {
    const auto is_inner = [&](const char* name) {
      return match[name]->constant() != nullptr &&
             wrap_dim(match[name]->constant()->as_int(), 4) >= 2;
    };
    return match.layout("c").rank() == 4 &&
           (!transposes || (is_inner("first") && is_inner("second")));
  }
  /// Multiplies `x` by the cache `c`, in its own dtype.
  std::string product() const {
    const std::string_view w = transposes ? "c.transpose(first, second)" : "c";
    return widens ? fmt::format(
                        "ops.relight.sum_products(x.unsqueeze(-2), {}.transpose(-1, "
                        "-2).unsqueeze(-3), 1)",
                        w)
                  : fmt::format("torch.matmul(x, {})", w);
  }
};

/// Heads that repeat one head of the cache become rows of one product with it.
Rewrite shared_heads(Reading reading) {
  return {fmt::format("graph(%x, %repeated, %sizes : int[]{}): %copy = relight::compact(%repeated) "
                      "%c = aten::view(%copy, %sizes) {} return (%y)",
                      reading.parameters(), reading.statements()),
          fmt::format(R"(
def forward(q, repeated, sizes: List[int]{}):
    c = repeated.select(2, 0)
    x = ops.relight.compact(q).view(q.size(0), c.size(1), repeated.size(2) * q.size(2), q.size(3))
    y = {}
    return y.view(q.size(0), q.size(1), q.size(2), y.size(3)))",
                      reading.signature(), reading.product()),
          [=](const Match& match) {
            const SymLayout& repeated = match.layout("repeated");
            if (!has_few_queries(match) || !reading.keeps_heads(match) || repeated.rank() != 5)
              return false;
            const SymSizes& sizes = repeated.sizes;
            const SymSizes& queries = match.layout("x").sizes;
            return identical(repeated.strides[2], 0) && sizes[2].is_constant() &&
                   sizes[2].hint() > 0 && (!reading.widens || is_narrow_float(repeated.dtype)) &&
                   identical(match.layout("c").sizes,
                             {queries[0], queries[1], sizes[3], sizes[4]}) &&
                   identical(queries[0], sizes[0]) && identical(queries[1], sizes[1] * sizes[2]);
          }};
}

}  // namespace

Rule expand_attention() {
  static const Rule rule = [] {
    std::vector<Rewrite> rewrites = {spelled_out()};
    for (const bool widens : {false, true}) {
      for (const bool transposes : {false, true})
        rewrites.push_back(shared_heads({widens, transposes}));
    }
    return rewriter(rewrites);
  }();
  return rule;
}

}  // namespace relight
