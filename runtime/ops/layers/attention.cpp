// Scaled dot-product attention.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Checks the dtypes, and tells whether the result is not contiguous but laid out as the query.
/// That is so where PyTorch takes its flash kernel, and programs view the result on that strength.
constexpr auto follows_query = []<class Size>(
                                   const LayoutOf<Size>& query, const LayoutOf<Size>& key,
                                   const LayoutOf<Size>& value,
                                   const std::optional<LayoutOf<Size>>& mask, bool shares_heads) {
  check_same_dtype(query, key);
  check_same_dtype(query, value);
  check(!mask || mask->dtype == DType::boolean || mask->dtype == DType::float32 ||
            mask->dtype == query.dtype,
        "an attention mask must be bool, float32 or of the query's dtype");
  if (query.rank() != 4 || is_contiguous(query)) return false;
  const auto suits = [&](const LayoutOf<Size>& operand) {
    return operand.rank() == 4 && operand.sizes[0] == query.sizes[0] &&
           (shares_heads || operand.sizes[1] == query.sizes[1]) &&
           operand.sizes[3] == query.sizes[3] && (operand.sizes[3] == 1 || operand.strides[3] == 1);
  };
  return suits(query) && suits(key) && suits(value) &&
         (!mask || mask->rank() == 2 || mask->rank() == 4);
};

constexpr auto suits_flash_attention = []<class Size>(const LayoutOf<Size>& query,
                                                      const LayoutOf<Size>& key,
                                                      const LayoutOf<Size>& value) {
  // A wider head would not fit the registers.
  constexpr int64_t widest_head = 128;
  constexpr int64_t fragment_width = 16;
  if (!DeviceScope::uses_tensor_cores() || !is_floating(query.dtype) ||
      item_size(query.dtype) != 2 || query.rank() != 4)
    return false;
  const Size& width = query.sizes[3];
  const auto suits = [&](const LayoutOf<Size>& operand) {
    return operand.dtype == query.dtype && operand.rank() == 4 &&
           operand.sizes[0] == query.sizes[0] && operand.sizes[1] == query.sizes[1] &&
           operand.sizes[2] > 0 && operand.sizes[3] == width && operand.strides[3] == 1;
  };
  return width > 0 && width <= widest_head && floor_mod(width, Size(fragment_width)) == 0 &&
         suits(query) && suits(key) && suits(value) && key.sizes[2] == value.sizes[2];
};

/// A GPU has a kernel for it. On the CPU, it serves only to fold constants.
Operator flash_attention() {
  return opaque_into(
      "relight::flash_attention(Tensor query, Tensor key, Tensor value, bool is_causal, float? "
      "scale) -> Tensor",
      []<class Size>(const LayoutOf<Size>& query, const LayoutOf<Size>& key,
                     const LayoutOf<Size>& value) {
        SizesOf<Size> sizes = query.sizes;
        if (query.rank() >= 2 && key.rank() == query.rank()) sizes.end()[-2] = key.sizes.end()[-2];
        check(
            query.rank() >= 2 && key.sizes == sizes && sizes.end()[-2] > 0 && value.sizes == sizes,
            "flash attention needs keys and values that differ from the queries only in their "
            "number");
        return contiguous_layout(query.dtype, query.sizes);
      },
      [](const Tensor& result, const Tensor& query, const Tensor& key, const Tensor& value,
         bool is_causal, const Value& scale) {
        const auto wide = [](const Tensor& tensor) {
          return Value(converted(tensor, DType::float32));
        };
        const std::array<Value, 6> arguments = {wide(query), wide(key), wide(value),
                                                Value(),     is_causal, scale};
        copy_elements(
            result,
            Registry::builtin().get("relight::attend_in_strips").call(arguments).as_tensor());
      },
      {.is_product = true});
}

}  // namespace

void define_attention(Registry& registry) {
  registry.add(
      query("relight::suits_flash_attention(Tensor query, Tensor key, Tensor value) -> bool",
            suits_flash_attention));
  registry.add(flash_attention());
  registry.add(
      query("relight::follows_query(Tensor query, Tensor key, Tensor value, Tensor? mask, bool "
            "shares_heads) -> bool",
            follows_query));
  // Repeats each head of a key or a value for all the query's heads that share it.
  registry.add(composite("relight::share_heads(Tensor(a) self, Tensor query) -> Tensor(a)", R"(
      repeats = query.size(-3) // self.size(-3)
      return self if repeats == 1 else self.repeat_interleave(repeats, -3)
  )"));
  // These are float32 for 16-bit floats, and minus infinity where a key is hidden.
  registry.add(
      composite("relight::attention_scores(Tensor query, Tensor key, Tensor? mask, bool is_causal, "
                "float? scale) -> Tensor",
                R"(
      wide = torch.float64 if query.dtype == torch.float64 else torch.float32
      scores = torch.matmul(query.to(wide), key.to(wide).transpose(-2, -1))
      scores = scores * (1. / torch.sqrt(query.size(-1)) if scale is None else scale)
      if is_causal:
          scores = scores.masked_fill(ops.relight.diagonal_numbers(scores) > 0, float("-inf"))
      if mask is not None:
          if mask.dtype == torch.bool:
              scores = scores.masked_fill(mask.logical_not(), float("-inf"))
          else:
              scores = scores + mask
      return scores
  )"));
  registry.add(composite("relight::attention_weights(Tensor scores, bool is_masked) -> Tensor", R"(
      weights = scores.softmax(-1)
      if is_masked:
          # A row that may attend to nothing gives zeros.
          weights = weights.masked_fill(scores.amax([-1], True) == float("-inf"), 0.)
      return weights
  )"));
  registry.add(
      composite("aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, "
                "Tensor? attn_mask=None, float dropout_p=0., bool is_causal=False, *, float? "
                "scale=None, bool enable_gqa=False) -> Tensor",
                R"(
      follows_query = ops.relight.follows_query(query, key, value, attn_mask, enable_gqa)
      keys = ops.relight.share_heads(key, query) if enable_gqa else key
      values = ops.relight.share_heads(value, query) if enable_gqa else value
      # A derivative needs the weights, which the faster ways never hold.
      is_recorded = query.requires_grad or key.requires_grad or value.requires_grad
      if attn_mask is not None and attn_mask.requires_grad:
          is_recorded = True
      may_skip_weights = dropout_p == 0. and not is_recorded
      if ops.relight.has_gpu() and may_skip_weights and attn_mask is None and ops.relight.suits_flash_attention(query, keys, values):
          output = ops.relight.flash_attention(query, keys, values, is_causal, scale)
      elif may_skip_weights and ops.relight.is_long_attention(query, keys, values):
          wide = torch.float64 if query.dtype == torch.float64 else torch.float32
          q, k, v = query.to(wide), keys.to(wide), values.to(wide)
          # The optimizer spells this out, and needs a constant to settle the causal mask.
          if is_causal:
              output = ops.relight.attend_in_strips(q, k, v, attn_mask, True, scale)
          else:
              output = ops.relight.attend_in_strips(q, k, v, attn_mask, False, scale)
      else:
          scores = ops.relight.attention_scores(query, keys, attn_mask, is_causal, scale)
          weights = ops.relight.attention_weights(
              scores, attn_mask is not None and scores.size(-1) > 0)
          weights = torch.dropout(weights, dropout_p, True)
          output = torch.matmul(weights, values.to(weights.dtype))
      if follows_query and dropout_p == 0.:
          return ops.relight.convert_like(query, output, query.dtype)
      else:
          return output.to(query.dtype)
  )"));
  registry.add(
      composite("aten::_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, "
                "Tensor value, float dropout_p=0., bool is_causal=False, *, Tensor? "
                "attn_mask=None, float? scale=None) -> (Tensor output, Tensor logsumexp)",
                R"(
      is_grouped = key.size(1) != query.size(1)
      output = torch.scaled_dot_product_attention(
          query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=is_grouped)
      keys = ops.relight.share_heads(key, query) if is_grouped else key
      if ops.relight.is_long_attention(query, keys, value):
          wide = torch.float64 if query.dtype == torch.float64 else torch.float32
          totals = ops.relight.attention_totals_in_strips(
              query.to(wide), keys.to(wide), attn_mask, is_causal, scale)
      else:
          scores = ops.relight.attention_scores(query, keys, attn_mask, is_causal, scale)
          totals = scores.logsumexp([-1])
          totals = totals.masked_fill(totals == float("-inf"), 0.)
      # Exported programs view the output on the strength of its having the query's strides.
      return torch.empty_like(query).copy_(output), totals
  )"));
}

}  // namespace relight
