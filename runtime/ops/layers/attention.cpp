// Attention, and the triangular masks that models build for it.

#include "runtime/operator/define.h"
#include "runtime/ops/families.h"

namespace relight {

void define_attention(Registry& registry) {
  // Repeats each head of a key or a value for all the query's heads that share it.
  registry.add(composite("relight::share_heads(Tensor self, Tensor query) -> Tensor", R"(
      heads = torch.arange(query.size(-3)) // (query.size(-3) // self.size(-3))
      return self.index_select(-3, heads)
  )"));
  registry.add(
      composite("aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
                "Tensor? attn_mask=None, float dropout_p=0., bool is_causal=False, *, float? "
                "scale=None, bool enable_gqa=False) -> Tensor",
                R"(
      wide = torch.float64 if query.dtype == torch.float64 else torch.float32
      keys = ops.relight.share_heads(key, query) if enable_gqa else key
      values = ops.relight.share_heads(value, query) if enable_gqa else value
      scores = torch.matmul(query.to(wide), keys.to(wide).transpose(-2, -1))
      scores = scores * (1. / torch.sqrt(query.size(-1)) if scale is None else scale)
      lowest = float("-inf")
      if is_causal:
          scores = scores.masked_fill(ops.relight.diagonal_numbers(scores) > 0, lowest)
      if attn_mask is None:
          weights = scores.softmax(-1)
      else:
          if attn_mask.dtype == torch.bool:
              scores = scores.masked_fill(attn_mask.logical_not(), lowest)
          else:
              scores = scores + attn_mask
          # A row that may attend to nothing gives zeros.
          weights = scores.softmax(-1).masked_fill(scores.amax([-1], True) == lowest, 0.)
      return torch.matmul(torch.dropout(weights, dropout_p, True), values.to(wide)).to(query.dtype)
  )"));
}

}  // namespace relight
