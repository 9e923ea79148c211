// The operators to which `nn.MultiheadAttention` and `nn.TransformerEncoderLayer` hand inference.

#include "runtime/operator/define.h"
#include "runtime/ops/layers/families.h"

namespace relight {

void define_transformers(Registry& registry) {
  // Projects a batch of sequences by one of the three stacked weights, and splits it into heads.
  registry.add(
      composite("relight::project_heads(Tensor input, Tensor weight, Tensor bias, int part, int "
                "heads) -> Tensor",
                R"(
      width = input.size(2)
      start = part * width
      projected = torch.linear(input, weight.narrow(0, start, width), bias.narrow(0, start, width))
      return projected.unflatten(2, [heads, width // heads]).transpose(1, 2)
  )"));
  // Whether each row of the mask has all its true elements first.
  registry.add(
      composite("aten::_nested_tensor_from_mask_left_aligned(Tensor t, Tensor mask) -> bool",
                "return not bool((mask[:, 1:] > mask[:, :-1]).any())"));
  // Whatever is not zero in the mask is hidden. A mask of type 1 has a row of keys for each batch.
  registry.add(
      composite("aten::_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int "
                "embed_dim, int num_head, Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, "
                "Tensor proj_bias, Tensor? mask=None, bool need_weights=True, bool "
                "average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor?)",
                R"(
      if query.dim() != 3 or query.size(2) != embed_dim or qkv_weight.size(0) != 3 * embed_dim:
          raise RuntimeError("expected a 3-D query and stacked weights that match embed_dim")
      queries = ops.relight.project_heads(query, qkv_weight, qkv_bias, 0, num_head)
      keys = ops.relight.project_heads(key, qkv_weight, qkv_bias, 1, num_head)
      values = ops.relight.project_heads(value, qkv_weight, qkv_bias, 2, num_head)
      scores = torch.matmul(queries * (1. / torch.sqrt(queries.size(3))), keys.transpose(2, 3))
      if mask is not None:
          hidden = mask != 0
          if mask.dim() == 2 and mask_type is not None and mask_type == 1:
              hidden = hidden.unsqueeze(1).unsqueeze(1)
          scores = scores.masked_fill(hidden, float("-inf"))
      weights = scores.softmax(-1)
      mixed = torch.matmul(weights, values).transpose(1, 2).flatten(2)
      shown: Optional[Tensor] = None
      if need_weights:
          shown = weights.mean([1]) if average_attn_weights else weights
      return torch.linear(mixed, proj_weight, proj_bias), shown
  )"));
  registry.add(composite(
      "aten::_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor "
      "qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool "
      "norm_first, float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, "
      "Tensor norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor "
      "ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> Tensor",
      R"(
      padding = ops.relight.padding_of(src)
      if padding is not None:
          mask, mask_type = padding, 1
      shape = [embed_dim]
      x = torch.layer_norm(src, shape, norm_weight_1, norm_bias_1, eps) if norm_first else src
      attended, _ = torch._native_multi_head_attention(
          x, x, x, embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias, mask, False,
          True, mask_type)
      stream = attended + src
      if norm_first:
          x = torch.layer_norm(stream, shape, norm_weight_2, norm_bias_2, eps)
      else:
          stream = torch.layer_norm(stream, shape, norm_weight_1, norm_bias_1, eps)
          x = stream
      x = torch.linear(x, ffn_weight_1, ffn_bias_1)
      x = torch.gelu(x) if use_gelu else torch.relu(x)
      x = torch.linear(x, ffn_weight_2, ffn_bias_2) + stream
      x = x if norm_first else torch.layer_norm(x, shape, norm_weight_2, norm_bias_2, eps)
      return ops.relight.with_padding(x, padding)
  )"));
}

}  // namespace relight
