#include "compiler/passes/rewrites/contraction_rules.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/constants.h"
#include "compiler/passes/rewrites/rewrite_rules.h"

namespace relight {
namespace {

// A small product is better off as a plain reduction, which also fuses with what comes before it.
constexpr int64_t most_small_rows = 4;
constexpr int64_t most_small_positions = 8;
constexpr int64_t most_small_columns = 8;
constexpr int64_t most_small_weights = (int64_t{1} << 16) - 1;
constexpr int64_t most_small_variable_weights = int64_t{1} << 14;
constexpr int64_t most_small_work = int64_t{1} << 14;

bool is_wide_float(DType dtype) { return is_floating(dtype) && widened(dtype) == dtype; }

/// `columns` is the number of results for each row, and `terms` the products in each result.
bool is_large(const Match& match, int64_t columns, int64_t terms) {
  const int64_t results = typical_count(match["y"]);
  const int64_t weights = typical_count(match["w"]);
  if (!is_floating(match.layout("y").dtype) || results == 0 || weights == 0) return false;
  const bool is_constant = match["w"]->constant() != nullptr;
  if (weights > (is_constant ? most_small_weights : most_small_variable_weights)) return true;
  const bool is_tiny_matrix =
      terms <= tiny_extent || (columns <= most_small_columns && terms <= most_small_columns);
  const bool may_grow = !element_count(match.layout("y").sizes).is_constant();
  return !is_tiny_matrix && results > most_small_rows * columns &&
         (may_grow || results * terms > most_small_work);
}

bool is_large_linear(const Match& match) {
  const SymLayout& weight = match.layout("w");
  const SymLayout* bias = match["b"]->layout();
  if (weight.rank() != 2 || (bias != nullptr && bias->rank() != 1)) return false;
  // Weights that cannot be packed must be transposed for a tile, which a few rows do not repay.
  const int64_t rows = floor_div(typical_count(match["y"]), weight.sizes[0].hint());
  const bool suits_library =
      match["w"]->constant() == nullptr && rows > 1 && rows <= most_small_positions;
  return !suits_library && is_large(match, weight.sizes[0].hint(), weight.sizes[1].hint());
}

bool is_large_matrix_product(const Match& match) {
  return match.layout("x").rank() >= 2 && match.layout("w").rank() >= 2 &&
         is_large(match, match.layout("w").sizes.back().hint(),
                  match.layout("x").sizes.back().hint());
}

bool has_constant_settings(const Match& match) {
  return std::ranges::all_of(std::array{"stride", "padding", "dilation", "groups"},
                             [&](const char* name) { return match[name]->constant() != nullptr; });
}

/// `statements` compute `y`. For 16-bit floats they do so in float32, from weights that stay
/// narrow.
void add_product(std::vector<Rewrite>& rewrites, std::string_view pattern,
                 std::string_view signature, std::string_view statements,
                 bool (*condition)(const Match&)) {
  for (const bool is_wide : {true, false}) {
    constexpr std::string_view in_float32 = "{}\n    x = x.float(){}\n    return y.to(w.dtype)";
    rewrites.push_back({std::string(pattern),
                        is_wide ? fmt::format("{}{}\n    return y", signature, statements)
                                : fmt::format(in_float32, signature, statements),
                        [=](const Match& match) {
                          return is_wide_float(match.layout("y").dtype) == is_wide &&
                                 condition(match);
                        }});
  }
}

/// Any window of more than one tap is read from a copy with its channels last, which the kernel
/// before writes. The input of a pointwise convolution is left to `choose_layouts`.
constexpr std::string_view contracted_convolution = R"(
    rank = w.dim() - 2
    if max(padding) > 0 or w.numel() > w.size(0) * w.size(1):
        x = ops.relight.pad_images(x, padding)
    windows = ops.relight.windows(x, w, stride, dilation, groups)
    y = ops.relight.sum_products(windows, ops.relight.filters(w, groups), rank + 1)
    y = y.view([x.size(0), w.size(0)] + y.size()[3:])
    if b is not None:
        y = y + b.view([-1] + [1] * rank))";

constexpr std::string_view contracted_linear = R"(
    y = ops.relight.sum_products(x.unsqueeze(-2), w, 1)
    if b is not None:
        y = y + b)";

constexpr std::string_view contracted_matrices = R"(
    y = ops.relight.sum_products(x.unsqueeze(-2), w.transpose(-1, -2).unsqueeze(-3), 1))";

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

bool is_large_convolution(const Match& match) {
  if (!has_constant_settings(match) || !element_count(match.layout("w").sizes).is_constant() ||
      !is_floating(match.layout("y").dtype) || typical_count(match["x"]) == 0 ||
      typical_count(match["y"]) == 0) {
    return false;
  }
  const int64_t filters = match.layout("w").sizes[0].hint();
  const int64_t groups = match["groups"]->constant()->as_int();
  // Vectors lie along the filters of a group, or along the groups if each has one channel.
  if (groups > 1 && filters < groups * most_small_columns && match.layout("w").sizes[1].hint() > 1)
    return false;
  const bool has_small_form =
      match.layout("w").rank() == 3 && match["w"]->constant() != nullptr && groups == 1;
  return !has_small_form || typical_count(match["y"]) > most_small_positions * filters ||
         typical_count(match["w"]) > most_small_weights;
}

Rule contract_products() {
  static const Rule rule = [] {
    std::vector<Rewrite> rewrites = {separate_addend("addmm", "mm"),
                                     separate_addend("baddbmm", "bmm")};
    add_product(rewrites, convolution_pattern, convolution_signature, contracted_convolution,
                is_large_convolution);
    add_product(rewrites, "graph(%x, %w, %b : Tensor?): %y = aten::linear(%x, %w, %b) return (%y)",
                "def forward(x, w, b: Optional[Tensor]):", contracted_linear, is_large_linear);
    for (const char* name : {"aten::mm", "aten::matmul", "aten::bmm"}) {
      add_product(rewrites, fmt::format("graph(%x, %w): %y = {}(%x, %w) return (%y)", name),
                  "def forward(x, w):", contracted_matrices, is_large_matrix_product);
    }
    return rewriter(rewrites);
  }();
  return rule;
}

void freeze_weights(Editor& editor, Node* node) {
  if (!node->has_form(Form::contraction) || has_frozen_weights(node)) return;
  Var* weights = node->input(1);
  if (weights->constant() == nullptr || weights->layout() == nullptr) return;
  editor.set_input(node, node->inputs().size() - 1, editor.insert(node, [&](Builder& builder) {
    guard_unchanged(builder, weights);
    return builder.constant(true);
  }));
}

}  // namespace relight
