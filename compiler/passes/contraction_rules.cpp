#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "compiler/kernel/members.h"
#include "compiler/passes/constants.h"
#include "compiler/passes/rewrite_rules.h"
#include "compiler/passes/rewriter.h"
#include "runtime/containers.h"
#include "runtime/host_vectors.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

// A small product is better off as a plain reduction, which also fuses with what comes before it.
constexpr int64_t most_small_rows = 4;
constexpr int64_t most_small_positions = 8;
constexpr int64_t most_small_columns = 8;
constexpr int64_t most_small_weights = (int64_t{1} << 16) - 1;
constexpr int64_t most_small_variable_weights = int64_t{1} << 14;
constexpr int64_t most_small_work = int64_t{1} << 14;

constexpr std::string_view convolution_pattern = R"(
graph(%x, %w, %b : Tensor?, %stride : int[], %padding : int[], %dilation : int[], %groups : int):
  %y = relight::convolution(%x, %w, %b, %stride, %padding, %dilation, %groups)
  return (%y))";
constexpr std::string_view convolution_signature = R"(
def forward(x, w, b: Optional[Tensor], stride: List[int], padding: List[int],
            dilation: List[int], groups: int):)";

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
  const bool suits_library = match["w"]->constant() == nullptr && rows > 1 && rows <= most_small_positions;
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

Sizes setting(const Match& match, std::string_view name) {
  Sizes numbers;
  for (const Value& item : match[name]->constant()->as_list().items)
    numbers.push_back(item.as_int());
  return per_dim(numbers, match.layout("w").rank() - leading_dims);
}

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
            return is_wide_float(match.layout("y").dtype) && match["beta"]->constant() != nullptr;
          }};
}

// Winograd's convolution

/// Transforms cost more than they save with fewer channels.
constexpr int64_t fewest_winograd_channels = 16;
/// It rounds more than the direct way, so it must be this much faster.
constexpr double least_winograd_gain = 1.2;

/// For each of `places`, a matrix product of `points` pairs of operands. They take the longer of
/// their arithmetic and of streaming the weights, at about one a cycle.
double product_cycles(const Match& match, int64_t points, int64_t places) {
  const SymSizes& sizes = match.layout("w").sizes;
  const double weights = static_cast<double>(points * sizes[0].hint() * sizes[1].hint());
  const double products_per_cycle = 2.0 * host_vector_bytes() / sizeof(float);
  return weights * std::max(static_cast<double>(places) / products_per_cycle, 1.0);
}

double winograd_cycles(const Match& match, int64_t block) {
  constexpr double cycles_per_transformed_byte = 6;
  const SymSizes& sizes = match.layout("y").sizes;
  const int64_t points = (block + 2) * (block + 2);
  const int64_t blocks =
      sizes[0].hint() * ceil_div(sizes[2].hint(), block) * ceil_div(sizes[3].hint(), block);
  const int64_t channels = sizes[1].hint() + match.layout("x").sizes[1].hint();
  const auto bytes = static_cast<double>(points * blocks * channels * sizeof(float));
  return product_cycles(match, points, blocks) +
         bytes / host_vector_bytes() * cycles_per_transformed_byte;
}

/// The side of the blocks of results, or 0 for the direct way.
int64_t best_winograd_block(const Match& match) {
  const SymLayout& weight = match.layout("w");
  if (weight.dtype != DType::float32 || weight.rank() != 4 || match["w"]->constant() == nullptr ||
      !is_large_convolution(match) || match["groups"]->constant()->as_int() != 1 ||
      setting(match, "stride") != Sizes{1, 1} || setting(match, "dilation") != Sizes{1, 1} ||
      weight.sizes[2].hint() != 3 || weight.sizes[3].hint() != 3 ||
      std::min(weight.sizes[0].hint(), weight.sizes[1].hint()) < fewest_winograd_channels) {
    return 0;
  }
  const int64_t block = winograd_cycles(match, 4) < winograd_cycles(match, 2) ? 4 : 2;
  const double direct =
      product_cycles(match, 9, typical_count(match["y"]) / weight.sizes[0].hint());
  return winograd_cycles(match, block) * least_winograd_gain < direct ? block : 0;
}

/// The last transform has an epilogue only if no results must be cut off first.
Rewrite winograd_in_blocks(int64_t block, bool fits) {
  constexpr std::string_view cut_off =
      "\n    y = y.narrow(2, 0, x.size(2) + 2 * padding[0] - 2)"
      ".narrow(3, 0, x.size(3) + 2 * padding[-1] - 2)";
  return {std::string(convolution_pattern),
          fmt::format(R"({0}
    images = ops.relight.winograd_images_{1}(ops.relight.pad_images(x, padding, 0, {2}, {1}))
    batch, rows, columns = x.size(0), images.size(2) // {2}, images.size(3) // {2}
    images = images.permute(0, 2, 3, 1).view(batch, rows, {2}, columns, {2}, 1, x.size(1))
    sums = ops.relight.sum_products(images, ops.relight.winograd_filters_{1}(w).unsqueeze(1), 1)
    sums = sums.view(batch, rows * {2}, columns * {2}, w.size(0)).permute(0, 3, 1, 2)
    y = ops.relight.winograd_results_{1}(sums){3}
    return ops.relight.compact(y if b is None else y + b.view(-1, 1, 1)))",
                      convolution_signature, block, block + 2, fits ? "" : cut_off),
          [=](const Match& match) {
            if (best_winograd_block(match) != block) return false;
            const auto is_whole = [&](const SymInt& size) {
              return identical(floor_mod(size, block), 0);
            };
            const SymSizes& sizes = match.layout("y").sizes;
            return (is_whole(sizes[2]) && is_whole(sizes[3])) == fits;
          }};
}

/// `fold_tensors` would not, as they grow.
void fold_winograd_filters(Editor& editor, Node* node) {
  if (!node->name().starts_with("relight::winograd_filters")) return;
  Var* weight = node->input();
  if (weight->constant() == nullptr || weight->layout() == nullptr ||
      editor.aliases().is_exposed(node->output())) {
    return;
  }
  const auto folded = try_call(*node->op(), {weight->constant(), 1});
  if (!folded) return;
  editor.rebuild(node, [&](Builder& builder) {
    guard_unchanged(builder, weight);
    return constant_tensor(builder, folded->front().as_tensor());
  });
}

}  // namespace

Rule winograd() {
  static const Rule rule = rewriter({winograd_in_blocks(4, true), winograd_in_blocks(4, false),
                                     winograd_in_blocks(2, true), winograd_in_blocks(2, false)});
  return [](Editor& editor, Node* node) {
    rule(editor, node);
    if (node->parent() != nullptr) fold_winograd_filters(editor, node);
  };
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
