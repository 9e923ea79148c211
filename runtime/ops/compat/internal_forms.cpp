// Operators that no user writes, but that PyTorch's library code, optimizers and decompositions
// leave in a saved program.

#include <fmt/core.h>

#include "runtime/operator/define.h"
#include "runtime/ops/compat/families.h"

namespace relight {
namespace {

/// These forms of layers also give what a backward pass would need.
void define_forward_halves(Registry& registry) {
  registry.add(composite(
      "aten::_scaled_dot_product_attention_math(Tensor query, Tensor key, Tensor value, Tensor? "
      "attn_mask=None, float dropout_p=0., bool is_causal=False, Tensor? dropout_mask=None, *, "
      "float? scale=None, bool enable_gqa=False) -> (Tensor, Tensor)",
      R"(
      if dropout_mask is not None:
          ops.relight.unsupported("relight has no attention with a given dropout mask")
      keys = ops.relight.share_heads(key, query) if enable_gqa else key
      values = ops.relight.share_heads(value, query) if enable_gqa else value
      scores = ops.relight.attention_scores(query, keys, None, is_causal, scale)
      # Even a mask of bools is added.
      weights = torch._safe_softmax(scores if attn_mask is None else scores + attn_mask, -1)
      weights = torch.dropout(weights, dropout_p, True)
      return (weights @ values.to(weights.dtype)).to(query.dtype), weights.to(query.dtype)
  )"));
  registry.add(
      composite("aten::_fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, "
                "float? eps) -> (Tensor, Tensor)",
                R"(
      dims = ops.relight.normalized_dims(input, normalized_shape, weight, None)
      least = 2. ** (-52 if input.dtype == torch.float64 else -23) if eps is None else eps
      scale = torch.rsqrt(ops.relight.mean_square(input, dims) + least)
      return torch.rms_norm(input, normalized_shape, weight, least), scale
  )"));
  registry.add(
      composite("aten::_batch_norm_impl_index(Tensor input, Tensor? weight, Tensor? bias, "
                "Tensor(a!)? running_mean, Tensor(b!)? running_var, bool training, float momentum, "
                "float eps, bool cudnn_enabled) -> (Tensor, Tensor, Tensor, Tensor, int)",
                R"(
      output, mean, scale = torch.native_batch_norm(
          input, weight, bias, running_mean, running_var, training, momentum, eps)
      return output, mean, scale, torch.zeros([0], dtype=torch.uint8), 0
  )"));
}

/// In training, `noise` receives the factor of each element.
void define_noisy_relu(Registry& registry) {
  constexpr std::string_view options =
      "Scalar lower=0.125, Scalar upper=0.3333333333333333, bool training=False, Generator? "
      "generator=None";
  registry.add(composite(
      fmt::format("aten::rrelu_with_noise(Tensor self, Tensor(a!) noise, {}) -> Tensor", options),
      R"(
      if not training:
          return torch.rrelu(self, lower, upper)
      noise.copy_(ops.relight.random_slopes(self, float(lower), float(upper)))
      return self * noise
  )"));
  registry.add(composite(
      fmt::format(
          "aten::rrelu_with_noise_functional(Tensor self, Tensor noise, {}) -> (Tensor, Tensor)",
          options),
      R"(
      factors = noise.clone()
      return torch.rrelu_with_noise(self, factors, lower, upper, training), factors
  )"));
}

/// What `torch.nn.init` and `nn.Embedding` call where Python has `with torch.no_grad()`.
void define_gradient_free_writes(Registry& registry) {
  const auto add = [&](std::string_view signature, std::string_view write) {
    registry.add(
        composite(fmt::format("aten::_no_grad_{} -> Tensor(a!)", signature),
                  fmt::format("with torch.no_grad():\n    written = {}\nreturn written", write)));
  };
  add("zero_(Tensor(a!) tensor)", "tensor.zero_()");
  add("fill_(Tensor(a!) tensor, float val)", "tensor.fill_(val)");
  add("uniform_(Tensor(a!) tensor, float a, float b, Generator? generator=None)",
      "tensor.uniform_(a, b)");
  add("normal_(Tensor(a!) tensor, float mean, float std, Generator? generator=None)",
      "tensor.normal_(mean, std)");
  add("embedding_renorm_(Tensor(a!) weight, Tensor input, float max_norm, float norm_type)",
      "torch.embedding_renorm_(weight, input, max_norm, norm_type)");
}

}  // namespace

void define_internal_forms(Registry& registry) {
  define_forward_halves(registry);
  define_noisy_relu(registry);
  define_gradient_free_writes(registry);
  registry.add(composite(
      "aten::_pad_enum(Tensor self, SymInt[] pad, int mode, float? value=None) -> Tensor", R"(
      return torch.pad(self, pad, ("reflect", "replicate", "circular", "constant")[mode], value)
  )"));
  registry.add(
      composite("aten::_add_relu.Tensor(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor",
                "return self.add(other, alpha=alpha).relu()"));
  registry.add(
      composite("aten::_add_relu.Scalar(Tensor self, Scalar other, Scalar alpha=1) -> Tensor",
                "return self.add(other, alpha).relu()"));
  registry.add(
      composite("aten::_conj_physical(Tensor self) -> Tensor", "return self.conj_physical()"));
  registry.add(composite("aten::_is_all_true(Tensor self) -> Tensor", "return self.all()"));
  registry.add(composite("aten::_is_any_true(Tensor self) -> Tensor", "return self.any()"));
  registry.add(composite("aten::_get_tracing_state() -> bool", "return False"));
  registry.add(composite("aten::pin_memory(Tensor(a) self, Device? device=None) -> Tensor(a)",
                         "return self"));
  registry.add(
      composite("aten::is_pinned(Tensor self, Device? device=None) -> bool", "return False"));
}

}  // namespace relight
