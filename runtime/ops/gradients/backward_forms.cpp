// These are composites, so that they fuse and have derivatives of their own.

#include "runtime/operator/define.h"
#include "runtime/ops/gradients/families.h"
#include "runtime/shape/dims.h"

namespace relight {
namespace {

void add(Registry& registry, std::string_view name, std::string_view parameters,
         std::string_view body) {
  registry.add(
      composite(fmt::format("aten::{}(Tensor grad_output, {}) -> Tensor", name, parameters), body));
}

void define_rectifiers(Registry& registry) {
  add(registry, "threshold_backward", "Tensor self, Scalar threshold",
      "return torch.where(self <= threshold, 0., grad_output)");
  add(registry, "hardtanh_backward", "Tensor self, Scalar min_val, Scalar max_val",
      "return torch.where((self <= min_val) | (self >= max_val), 0., grad_output)");
  add(registry, "leaky_relu_backward", "Tensor self, Scalar negative_slope, bool self_is_result",
      "return torch.where(self > 0, grad_output, grad_output * negative_slope)");
  // PyTorch rounds the sixth to float32, whatever the dtype.
  add(registry, "hardsigmoid_backward", "Tensor self",
      "return torch.where((self > -3) & (self < 3), grad_output * 0.1666666716337204, 0.)");
  add(registry, "hardswish_backward", "Tensor self", R"(
      sloped = torch.where(self < 3, grad_output * (self / 3 + 0.5), grad_output)
      return torch.where(self <= -3, 0., sloped)
  )");
  for (const std::string_view name : {"hardshrink_backward", "softshrink_backward"}) {
    add(registry, name, "Tensor self, Scalar lambd",
        "return torch.where(self.abs() <= lambd, 0., grad_output)");
  }
}

void define_smooth_activations(Registry& registry) {
  add(registry, "sigmoid_backward", "Tensor output", "return grad_output * (1 - output) * output");
  add(registry, "tanh_backward", "Tensor output", "return grad_output * (1 - output * output)");
  add(registry, "silu_backward", "Tensor self", R"(
      gate = self.sigmoid()
      return grad_output * gate * (1 + self * (1 - gate))
  )");
  add(registry, "mish_backward", "Tensor self", R"(
      squashed = torch.softplus(self).tanh()
      return grad_output * (squashed + self * self.sigmoid() * (1 - squashed * squashed))
  )");
  add(registry, "softplus_backward", "Tensor self, Scalar beta, Scalar threshold", R"(
      scaled = self * beta
      return torch.where(scaled > threshold, grad_output, grad_output * scaled.sigmoid())
  )");
  add(registry, "log_sigmoid_backward", "Tensor self, Tensor buffer",
      "return grad_output * (-self).sigmoid()");
  add(registry, "elu_backward",
      "Scalar alpha, Scalar scale, Scalar input_scale, bool is_result, Tensor self_or_result", R"(
      x, depth = self_or_result, float(alpha) * float(scale)
      # The exponential of a large element would spoil the next derivative, although it is not taken.
      growth = x + depth if is_result else (torch.where(x > 0, 0., x) * input_scale).exp() * depth
      return grad_output * torch.where(x > 0, float(scale), growth * input_scale)
  )");
  add(registry, "gelu_backward", R"(Tensor self, *, str approximate="none")", R"(
      if approximate == "none":
          density = (self * self * -0.5).exp() * (1 / math.sqrt(2 * math.pi))
          return grad_output * (torch.special_ndtr(self) + self * density)
      steepness = math.sqrt(2 / math.pi)
      squashed = ((self + self * self * self * 0.044715) * steepness).tanh()
      slope = (1 + self * self * (3 * 0.044715)) * steepness
      return grad_output * 0.5 * (1 + squashed + self * (1 - squashed * squashed) * slope)
  )");
  add(registry, "_softmax_backward_data", "Tensor output, int dim, ScalarType input_dtype", R"(
      weighted = grad_output * output
      return (weighted - output * weighted.sum([dim], True)).to(input_dtype)
  )");
  add(registry, "_log_softmax_backward_data", "Tensor output, int dim, ScalarType input_dtype",
      "return (grad_output - output.exp() * grad_output.sum([dim], True)).to(input_dtype)");
}

void define_selections(Registry& registry) {
  // A padding fuses with what follows, where a write into zeros would not.
  add(registry, "slice_backward",
      "SymInt[] input_sizes, int dim, SymInt start, SymInt end, SymInt step", R"(
      if step != 1:
          whole = grad_output.new_zeros(input_sizes)
          whole.slice(dim, start, end, step).copy_(grad_output)
          return whole
      line = grad_output.new_zeros([]).expand([input_sizes[dim]])
      return ops.relight.unnarrow(grad_output, input_sizes[dim], dim, len(line) - len(line[start:]))
  )");
  add(registry, "select_backward", "SymInt[] input_sizes, int dim, SymInt index",
      "return ops.relight.unnarrow(grad_output.unsqueeze(dim), input_sizes[dim], dim, index)");
  registry.add(
      composite("relight::unnarrow(Tensor self, int whole, int dim, int start) -> Tensor", R"(
      before = ops.relight.position_in(whole, start)
      pads = [0, 0] * (self.dim() - 1 - dim % self.dim()) + [before, whole - before - self.size(dim)]
      return ops.relight.constant_pad(self, pads)
  )"));
  registry.add(query("relight::position_in(int size, int index) -> int",
                     []<class Size>(const Size& size, const Size& index) {
                       return index < 0 ? wrapping_add(index, size) : index;
                     }));
  add(registry, "diagonal_backward", "SymInt[] input_sizes, int offset, int dim1, int dim2", R"(
      whole = grad_output.new_zeros(input_sizes)
      whole.diagonal(offset, dim1, dim2).copy_(grad_output)
      return whole
  )");
  add(registry, "unfold_backward", "SymInt[] input_sizes, int dim, int size, int step", R"(
      if len(input_sizes) == 0:
          return grad_output.sum()
      at = dim % len(input_sizes)
      places = torch.arange(input_sizes[at]).unfold(0, size, step).flatten()
      terms = grad_output.movedim(-1, at + 1).flatten(at, at + 1)
      return grad_output.new_zeros(input_sizes).index_add_(at, places, terms)
  )");
  add(registry, "embedding_dense_backward",
      "Tensor indices, SymInt num_weights, SymInt padding_idx, bool scale_grad_by_freq", R"(
      rows = indices.flatten()
      terms = grad_output.reshape([rows.numel(), grad_output.size(-1)])
      if scale_grad_by_freq:
          counts = terms.new_zeros([num_weights]).index_add_(0, rows, terms.new_ones(rows.size()))
          terms = terms / counts.index_select(0, rows).unsqueeze(1)
      if padding_idx >= 0:
          terms = terms.masked_fill((rows == padding_idx).unsqueeze(1), 0.)
      return terms.new_zeros([num_weights, terms.size(1)]).index_add_(0, rows, terms)
  )");
}

}  // namespace

void define_backward_forms(Registry& registry) {
  define_rectifiers(registry);
  define_smooth_activations(registry);
  define_selections(registry);
}

}  // namespace relight
