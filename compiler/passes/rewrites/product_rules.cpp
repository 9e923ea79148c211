#include <algorithm>
#include <cfloat>
#include <cmath>

#include <fmt/core.h>

#include "compiler/analysis/facts.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

/// The widest groups are tried first. What is left over matches again with the merged node.
constexpr std::array group_sizes = {4, 3, 2};
/// With more weights than this, arithmetic outweighs the dispatch that batching saves.
constexpr int64_t most_batched_weights = 4096;

bool is_none(const Var* var) { return var->constant() != nullptr && var->constant()->is_none(); }

bool is_constant_tensor(const Var* var, DType dtype) {
  return var->constant() != nullptr && var->layout() != nullptr && var->layout()->dtype == dtype;
}

/// `item` once for each of `count` products, with `#` as its number.
std::string each(int count, std::string_view item, std::string_view separator = ", ") {
  std::string text;
  for (int number = 0; number < count; ++number) {
    std::string numbered(item);
    std::ranges::replace(numbered, '#', static_cast<char>('0' + number));
    text += (number == 0 ? "" : std::string(separator)) + numbered;
  }
  return text;
}

// Batch norms

constexpr std::string_view folded_parameters = R"(
def folded(w: Tensor, b: Optional[Tensor], gain: Optional[Tensor], shift: Optional[Tensor],
           mean: Tensor, var: Tensor, eps: float):
    scale = torch.rsqrt(var + eps)
    if gain is not None:
        scale = scale * gain
    bias = (-mean if b is None else b - mean) * scale
    if shift is not None:
        bias = bias + shift
    return (w.transpose(0, -1) * scale).transpose(0, -1), bias
)";

/// An infinite scale makes a sum infinite, but NaN if it is applied to terms of both signs.
bool has_finite_scales(const Match& match) {
  const auto all_elements = [&](const char* name, const auto& holds) {
    return is_none(match[name]) ||
           std::ranges::all_of(tensor_elements(match[name]->constant()->as_tensor()), holds,
                               &Value::as_float);
  };
  const double eps = match["eps"]->constant()->to_double();
  return all_elements("var", [=](double variance) { return variance + eps > FLT_MIN; }) &&
         all_elements("gain", [](double gain) { return std::isfinite(gain); });
}

/// In 16-bit floats, folding would move a rounding that the result can show.
bool has_constant_statistics(const Match& match) {
  const DType dtype = match.layout("y").dtype;
  const auto is_constant = [&](const char* name) {
    return is_none(match[name]) || is_constant_tensor(match[name], dtype);
  };
  // The operator takes any shape with an element for each channel, but folding would broadcast it.
  const auto is_vector = [&](const char* name) {
    return is_none(match[name]) || match.layout(name).rank() == 1;
  };
  return is_floating(dtype) && widened(dtype) == dtype && match["eps"]->constant() != nullptr &&
         std::ranges::all_of(std::array{"w", "b", "gain", "shift", "mean", "var"}, is_constant) &&
         std::ranges::all_of(std::array{"gain", "shift", "mean", "var"}, is_vector) &&
         has_finite_scales(match);
}

/// `layer` takes `x`, `w`, `b` and its own settings, given in three notations.
Rewrite batch_norm_after(std::string_view layer, std::string_view ir_settings,
                         std::string_view ir_arguments, std::string_view source_call,
                         std::string_view source_settings, bool (*condition)(const Match&)) {
  return {fmt::format(R"(
            graph(%x, %w, %b : Tensor?, %gain : Tensor?, %shift : Tensor?, %mean, %var, %eps : float{}):
              %raw = {}(%x, %w, %b{})
              %y = relight::normalize_channels(%raw, %gain, %shift, %mean, %var, %eps)
              return (%y))",
                      ir_settings, layer, ir_arguments),
          fmt::format(R"({}
def forward(x, w, b: Optional[Tensor], gain: Optional[Tensor], shift: Optional[Tensor], mean, var,
            eps: float{}):
    weight, bias = folded(w, b, gain, shift, mean, var, eps)
    return {})",
                      folded_parameters, source_settings, source_call),
          condition};
}

// Products side by side

/// Whether `product` has a constant matrix for weights, and a bias just if `first` has one.
bool has_like_weights(const Node* first, const Node* product) {
  const DType dtype = first->output()->layout()->dtype;
  const Var* weight = product->input(1);
  if (!is_constant_tensor(weight, dtype) || weight->layout()->rank() != 2) return false;
  if (product->inputs().size() == 2) return true;
  const Var* bias = product->input(2);
  if (is_none(bias) || is_none(first->input(2))) return is_none(bias) && is_none(first->input(2));
  return is_constant_tensor(bias, dtype) &&
         identical(bias->layout()->sizes, {weight->layout()->sizes.front()});
}

bool is_small_twin(const Node* first, const Node* product) {
  const auto has_same_sizes = [&](size_t operand) {
    return identical(first->input(operand)->layout()->sizes,
                     product->input(operand)->layout()->sizes);
  };
  return has_like_weights(first, product) && has_same_sizes(0) && has_same_sizes(1) &&
         product->input(0)->layout()->rank() == 2 &&
         widened(product->output()->layout()->dtype) == product->output()->layout()->dtype &&
         element_count(product->input(1)->layout()->sizes).hint() <= most_batched_weights;
}

// Each result is a compact copy of its part, which keeps its layout and fuses into its users.

Rewrite parallel_linears(int count) {
  return {fmt::format("graph(%x, {}): {} return ({})", each(count, "%w#, %b# : Tensor?"),
                      each(count, "%y# = aten::linear(%x, %w#, %b#)", " "), each(count, "%y#")),
          fmt::format(
              R"(
def forward(x, {}):
    bias = torch.cat([{}]) if {} else None
    rest = torch.linear(x, torch.cat([{}]), bias)
    {}
    return {})",
              each(count, "w#, b#: Optional[Tensor]"), each(count, "b#"),
              each(count, "b# is not None", " and "), each(count, "w#"),
              each(count, "y#, rest = rest[..., :w#.size(0)], rest[..., w#.size(0):]", "\n    "),
              each(count, "ops.relight.compact(y#)")),
          nullptr, has_like_weights};
}

Rewrite batched_linears(int count) {
  return {fmt::format("graph({}): {} return ({})", each(count, "%x#, %w#, %b# : Tensor?"),
                      each(count, "%y# = aten::linear(%x#, %w#, %b#)", " "), each(count, "%y#")),
          fmt::format(R"(
def forward({}):
    y = torch.bmm(torch.stack([{}]), torch.stack([{}]))
    if {}:
        y = y + torch.stack([{}]).unsqueeze(1)
    return {})",
                      each(count, "x#, w#, b#: Optional[Tensor]"), each(count, "x#"),
                      each(count, "w#.t()"), each(count, "b# is not None", " and "),
                      each(count, "b#"), each(count, "ops.relight.compact(y[#])")),
          nullptr, is_small_twin};
}

Rewrite batched_matrix_products(int count, std::string_view product) {
  return {
      fmt::format("graph({}): {} return ({})", each(count, "%x#, %w#"),
                  each(count, fmt::format("%y# = {}(%x#, %w#)", product), " "), each(count, "%y#")),
      fmt::format(R"(
def forward({}):
    y = torch.bmm(torch.stack([{}]), torch.stack([{}]))
    return {})",
                  each(count, "x#, w#"), each(count, "x#"), each(count, "w#"),
                  each(count, "ops.relight.compact(y[#])")),
      nullptr, is_small_twin};
}

}  // namespace

Rule fold_batch_norms() {
  static const Rule rule = rewriter({
      batch_norm_after(
          "relight::convolution",
          ", %stride : int[], %padding : int[], %dilation : int[], %groups : int",
          ", %stride, %padding, %dilation, %groups",
          "ops.relight.convolution(x, weight, bias, stride, padding, dilation, groups)",
          ", stride: List[int], padding: List[int], dilation: List[int], groups: int",
          [](const Match& match) {
            return has_constant_statistics(match) &&
                   match.layout("x").rank() == match.layout("w").rank();
          }),
      // Only in a matrix are the channels the linear layer's features.
      batch_norm_after("aten::linear", "", "", "torch.linear(x, weight, bias)", "",
                       [](const Match& match) {
                         return has_constant_statistics(match) && match.layout("x").rank() == 2 &&
                                match.layout("w").rank() == 2;
                       }),
  });
  return rule;
}

Rule merge_linears() {
  static const Rule rule = [] {
    std::vector<Rewrite> rewrites;
    std::ranges::transform(group_sizes, std::back_inserter(rewrites), parallel_linears);
    return rewriter(rewrites);
  }();
  return rule;
}

Rule batch_products() {
  static const Rule rule = [] {
    std::vector<Rewrite> rewrites;
    for (const int count : group_sizes) {
      rewrites.push_back(batched_linears(count));
      rewrites.push_back(batched_matrix_products(count, "aten::mm"));
      rewrites.push_back(batched_matrix_products(count, "aten::matmul"));
    }
    return rewriter(rewrites);
  }();
  return rule;
}

}  // namespace relight
