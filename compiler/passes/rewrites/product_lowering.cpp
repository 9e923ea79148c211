// Spells out each kind of product in the way that `choose_method` picks for it.

#include "compiler/passes/rewrites/product_lowering.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/ir/speculation.h"
#include "compiler/passes/constants.h"
#include "compiler/passes/rewrites/rewrite_rules.h"

namespace relight {
namespace {

using Kind = ProductShape::Kind;

bool is_wide_float(DType dtype) { return is_floating(dtype) && widened(dtype) == dtype; }

bool has_constant_weights(const Match& match) { return match["w"]->constant() != nullptr; }

/// Broadcasting asks which sizes are 1. If that has no usual answer, the expansion could not fuse.
bool may_broadcast(const Var* operand) {
  const Speculation& speculation = operand->node()->graph().speculation();
  return std::ranges::all_of(operand->layout()->sizes, [&](const SymInt& size) {
    return size.is_constant() || size.bounds().min > 1 ||
           speculation.may_assume({size, Condition::Relation::unequal, 1});
  });
}

ProductMethod method_for(const Match& match, Kind kind, const SymInt& columns, int64_t terms) {
  const SymInt per_matrix = columns * match.layout("x").sizes.back();
  return choose_method(
      {.kind = kind,
       .dtype = match.layout("y").dtype,
       .results = typical_count(match["y"]),
       .columns = columns.hint(),
       .terms = terms,
       .weights = typical_count(match["w"]),
       .are_weights_constant = has_constant_weights(match),
       .may_grow = !element_count(match.layout("y").sizes).is_constant(),
       .may_broadcast = may_broadcast(match["x"]) && may_broadcast(match["w"]),
       .weights_per_matrix =
           kind == Kind::matrices && per_matrix.is_constant() ? per_matrix.hint() : 0},
      match.target());
}

ProductMethod linear_method(const Match& match) {
  const SymLayout& weight = match.layout("w");
  const SymLayout* bias = match["b"]->layout();
  if (weight.rank() != 2 || (bias != nullptr && bias->rank() != 1)) return ProductMethod::library;
  return method_for(match, Kind::linear, weight.sizes[0], weight.sizes[1].hint());
}

ProductMethod matrices_method(const Match& match) {
  if (match.layout("x").rank() < 2 || match.layout("w").rank() < 2) return ProductMethod::library;
  return method_for(match, Kind::matrices, match.layout("w").sizes.back(),
                    match.layout("x").sizes.back().hint());
}

/// One kind of product, with the statements that compute its `y` in each way.
struct ProductForm {
  std::string pattern;
  std::string_view signature;
  ProductMethod (*method)(const Match&);
  std::string_view in_tiles;
  std::string_view as_reduction;
};

/// In tiles, any window of more than one tap is read from a copy with its channels last, which the
/// kernel before writes. The input of a pointwise convolution is left to `choose_layouts`,
/// and so is one that is cut into patches at least a vector wide, each of which is read once.
///
/// As a reduction, it pads by a concatenation, so that the kernel before writes into the middle.
ProductForm convolution() {
  return {std::string(convolution_pattern), convolution_signature, convolution_method, R"(
    rank = w.dim() - 2
    cuts_patches = w.size(-1) >= 8 and min(stride) > 1 and stride[-1] == w.size(-1)
    if max(padding) > 0 or (w.numel() > w.size(0) * w.size(1) and not cuts_patches):
        x = ops.relight.pad_images(x, padding)
    windows = ops.relight.windows(x, w, stride, dilation, groups)
    y = ops.relight.sum_products(windows, ops.relight.filters(w, groups), rank + 1)
    y = y.view([x.size(0), w.size(0)] + y.size()[3:])
    if b is not None:
        y = y + b.view([-1] + [1] * rank))",
          R"(
    if padding[0] > 0:
        margin = x.new_zeros([x.size(0), x.size(1), padding[0]])
        x = torch.cat([margin, x, margin], 2)
    windows = x.unfold(2, (w.size(2) - 1) * dilation[0] + 1, stride[0])[..., ::dilation[0]]
    y = (windows.unsqueeze(1) * w.unsqueeze(2)).sum([2, 4])
    if b is not None:
        y = y + b.unsqueeze(1))"};
}

ProductForm linear() {
  return {"graph(%x, %w, %b : Tensor?): %y = aten::linear(%x, %w, %b) return (%y)",
          "def forward(x, w, b: Optional[Tensor]):", linear_method, R"(
    y = ops.relight.sum_products(x.unsqueeze(-2), w, 1)
    if b is not None:
        y = y + b)",
          R"(
    y = (x.unsqueeze(-2) * w).sum(-1)
    if b is not None:
        y = y + b)"};
}

ProductForm matrices(std::string_view name) {
  return {fmt::format("graph(%x, %w): %y = {}(%x, %w) return (%y)", name),
          "def forward(x, w):", matrices_method, R"(
    y = ops.relight.sum_products(x.unsqueeze(-2), w.transpose(-1, -2).unsqueeze(-3), 1))",
          R"(
    y = (x.unsqueeze(-1) * w.unsqueeze(-3)).sum(-2))"};
}

std::vector<ProductForm> all_forms() {
  return {convolution(), linear(), matrices("aten::mm"), matrices("aten::matmul"),
          matrices("aten::bmm")};
}

/// 16-bit floats are multiplied in float32, from weights that stay narrow.
Rewrite in_tiles(const ProductForm& form, bool is_wide) {
  return {form.pattern,
          is_wide ? fmt::format("{}{}\n    return y", form.signature, form.in_tiles)
                  : fmt::format("{}\n    x = x.float(){}\n    return y.to(w.dtype)", form.signature,
                                form.in_tiles),
          [=, method = form.method](const Match& match) {
            return is_wide_float(match.layout("y").dtype) == is_wide &&
                   method(match) == ProductMethod::tiles;
          }};
}

bool is_tiled_on_gpu(const Match& match) {
  return !match.target().is_cpu() && convolution_method(match) == ProductMethod::tiles;
}

/// Folding turns the copy of constant weights into a constant that nothing can write, which a
/// kernel may then pack.
Rewrite as_reduction(const ProductForm& form, bool is_constant) {
  return {form.pattern,
          fmt::format("{}{}{}\n    return y", form.signature,
                      is_constant ? "\n    w = ops.relight.compact(w)" : "", form.as_reduction),
          [=, method = form.method](const Match& match) {
            return has_constant_weights(match) == is_constant &&
                   method(match) == ProductMethod::reduction;
          }};
}

/// A GPU would leave a product with a vector to cuBLAS, however small it is.
Rewrite vector_as_matrix() {
  return {"graph(%x, %w): %y = aten::matmul(%x, %w) return (%y)", R"(
def forward(x, w):
    if w.dim() > 1:
        return torch.matmul(x.unsqueeze(0), w).squeeze(-2)
    if x.dim() <= 2:
        return torch.linear(w, x.unsqueeze(0) if x.dim() == 1 else x).view(x.size()[:-1])
    return torch.matmul(x, w.unsqueeze(1)).squeeze(-1))",
          [](const Match& match) {
            return !match.target().is_cpu() && is_floating(match.layout("y").dtype) &&
                   std::min(match.layout("x").rank(), match.layout("w").rank()) == 1;
          }};
}

/// The addend is freed to become an epilogue.
Rewrite separate_addend(std::string_view with_addend, std::string_view product) {
  return {fmt::format("graph(%b, %x, %w, %beta : Scalar, %alpha : Scalar): "
                      "%y = aten::{}(%b, %x, %w, %beta, %alpha) return (%y)",
                      with_addend),
          fmt::format(R"(
def forward(b, x, w, beta: number, alpha: number):
    y = torch.{}(x, w) * alpha
    return y if float(beta) == 0. else ops.relight.compact(y + b * beta))",
                      product),
          [](const Match& match) {
            // A factor of 0 hides even a NaN, and so does one that rounds to 0.
            const Value* alpha = match["alpha"]->constant();
            const Value* beta = match["beta"]->constant();
            const auto counts = [](const Value& factor) {
              return static_cast<float>(factor.to_double()) != 0;
            };
            return is_wide_float(match.layout("y").dtype) && alpha != nullptr && beta != nullptr &&
                   counts(*alpha) && (counts(*beta) || beta->to_double() == 0);
          }};
}

}  // namespace

ProductMethod convolution_method(const Match& match) {
  const auto is_constant = [&](const char* name) { return match[name]->constant() != nullptr; };
  const SymSizes& sizes = match.layout("w").sizes;
  if (!std::ranges::all_of(std::array{"stride", "padding", "dilation", "groups"}, is_constant) ||
      !element_count(sizes).is_constant() || typical_count(match["x"]) == 0) {
    return ProductMethod::library;
  }
  const int64_t groups = match["groups"]->constant()->as_int();
  const bool slides = sizes.size() == 3 && groups == 1 && has_constant_weights(match);
  const Kind kind = slides ? Kind::sliding : Kind::convolution;
  const int64_t terms = element_count(SymSizes(sizes.begin() + 1, sizes.end())).hint();
  return method_for(match, kind, sizes[0], terms);
}

Rewrite convolution_in_place(std::function<bool(const Match&)> condition) {
  return {std::string(convolution_pattern),
          fmt::format(R"({}
    rank = w.dim() - 2
    if max(padding) > 0:
        pads = [padding[-1]] * 2 + [padding[-2 % len(padding)]] * 2 + [padding[0]] * 2
        x = ops.relight.constant_pad(x, pads[:2 * rank])
    if x.element_size() == 2:
        x = x.float()
    windows = ops.relight.windows(x, w, stride, dilation, groups)
    y = ops.relight.sum_products(windows, ops.relight.filters(w, groups), rank + 1)
    y = y.view([x.size(0), w.size(0)] + y.size()[3:])
    if b is not None:
        y = y + b.view([-1] + [1] * rank)
    return y.to(w.dtype))",
                      convolution_signature),
          std::move(condition)};
}

Rule contract_products() {
  static const Rule rule = [] {
    std::vector<Rewrite> rewrites = {separate_addend("addmm", "mm"),
                                     separate_addend("baddbmm", "bmm")};
    rewrites.insert(rewrites.end(), {vector_as_matrix(), convolution_in_place(is_tiled_on_gpu)});
    std::ranges::move(integer_contractions(), std::back_inserter(rewrites));
    for (const ProductForm& form : all_forms()) {
      for (const bool is_wide : {true, false}) rewrites.push_back(in_tiles(form, is_wide));
    }
    return rewriter(rewrites);
  }();
  return rule;
}

Rule expand_small_products() {
  static const Rule rule = [] {
    std::vector<Rewrite> rewrites;
    for (const ProductForm& form : all_forms()) {
      for (const bool is_constant : {true, false})
        rewrites.push_back(as_reduction(form, is_constant));
    }
    return rewriter(rewrites);
  }();
  return rule;
}

void freeze_weights(Editor& editor, Node* node) {
  if (!node->has_form(Form::contraction) || has_frozen_weights(node)) return;
  Var* weights = node->input(1);
  if (weights->constant() == nullptr || weights->layout() == nullptr) return;
  const bool is_matrix =
      node->input(2)->constant() != nullptr && node->input(2)->constant()->as_int() == 1;
  if (is_matrix && is_kept_once(weights)) return;
  editor.set_input(node, node->inputs().size() - 1, editor.insert(node, [&](Builder& builder) {
    guard_unchanged(builder, weights);
    return builder.constant(true);
  }));
}

}  // namespace relight
