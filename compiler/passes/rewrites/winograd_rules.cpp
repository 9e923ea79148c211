#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include <fmt/core.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/constants.h"
#include "compiler/passes/rewrites/product_lowering.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "runtime/containers.h"
#include "runtime/ops/layers/window.h"
#include "runtime/ops/products/spoiled_results.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

/// Transforms cost more than they save with fewer channels.
constexpr int64_t fewest_winograd_channels = 16;
/// Winograd's method rounds more than the direct way, so it must be this much faster.
constexpr double least_winograd_gain = 1.2;

Sizes setting(const Match& match, std::string_view name) {
  Sizes numbers;
  for (const Value& item : match[name]->constant()->as_list().items)
    numbers.push_back(item.as_int());
  return per_dim(numbers, match.layout("w").rank() - leading_dims);
}

/// Estimates the cycles of `points` matrix products that each have a row for each of `places`. They
/// take the longer of their arithmetic and of streaming the weights, at about one a cycle.
double product_cycles(const Match& match, int64_t points, int64_t places) {
  const SymSizes& sizes = match.layout("w").sizes;
  const double weights = static_cast<double>(points * sizes[0].hint() * sizes[1].hint());
  const double products_per_cycle = 2.0 * match.target().vector_bytes / sizeof(float);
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
         bytes / match.target().vector_bytes * cycles_per_transformed_byte;
}

/// Whether the filters look trained, so that the direct way rounds their results too. Filters of
/// few values may count, as a partial convolution's ones do, and those with many zeros give exact
/// zeros.
bool are_ordinary(const Tensor& filters) {
  constexpr size_t few_values = 256;
  constexpr int64_t weights_per_zero = 1000;
  // With larger weights, a transform could overflow before a pixel's energy does.
  constexpr float largest_weight = 1e9;

  const Tensor dense = contiguous(filters);
  const std::span weights(dense.data<float>(), dense.numel());
  const auto wild = std::ranges::count_if(
      weights, [&](float weight) { return !(std::abs(weight) <= largest_weight); });
  if (wild > 0) return false;
  std::unordered_set<float> values;
  for (auto weight = weights.begin(); weight != weights.end() && values.size() <= few_values;
       ++weight)
    values.insert(*weight);
  const int64_t zeros = std::ranges::count(weights, 0.0F);
  return values.size() > few_values && zeros * weights_per_zero <= dense.numel();
}

/// One energy serves all the filters only if they weigh the channels about alike.
bool agree_on_channels(const Tensor& filters) {
  // The weights of a channel that training has given up span many orders of magnitude.
  constexpr float negligible = 1e-3;
  return std::ranges::all_of(channel_shares(filters), [&](const ChannelShare& share) {
    return share.largest <= negligible || share.is_common;
  });
}

/// The side of the blocks of results that suits the sizes, or 0 for the direct way.
int64_t best_winograd_block(const Match& match) {
  const SymLayout& weight = match.layout("w");
  if (!match.target().is_cpu() || weight.dtype != DType::float32 || weight.rank() != 4 ||
      match["w"]->constant() == nullptr || convolution_method(match) != ProductMethod::tiles ||
      match["groups"]->constant()->as_int() != 1 || setting(match, "stride") != Sizes{1, 1} ||
      setting(match, "dilation") != Sizes{1, 1} || weight.sizes[2].hint() != 3 ||
      weight.sizes[3].hint() != 3 ||
      std::min(weight.sizes[0].hint(), weight.sizes[1].hint()) < fewest_winograd_channels) {
    return 0;
  }
  const int64_t block = winograd_cycles(match, 4) < winograd_cycles(match, 2) ? 4 : 2;
  const double direct =
      product_cycles(match, 9, typical_count(match["y"]) / weight.sizes[0].hint());
  const bool pays = winograd_cycles(match, block) * least_winograd_gain < direct;
  return pays ? block : 0;
}

/// The last transform has an epilogue only if no results must be cut off first.
///
/// A channel counts for a pixel's energy as much as it does for any one filter. The squares
/// overflow long before a transform could, which leaves such blocks to the direct way too.
Rewrite winograd_in_blocks(int64_t block, bool fits) {
  constexpr std::string_view cut_off = ".narrow(2, 0, height).narrow(3, 0, width)";
  return {std::string(convolution_pattern),
          fmt::format(R"({0}
    height, width = x.size(2) + 2 * padding[0] - 2, x.size(3) + 2 * padding[-1] - 2
    padded = ops.relight.pad_images(x, padding, 0, {2}, {1})
    shares = ops.relight.channel_shares(w).view(-1, 1, 1)
    energies = (padded * padded * shares.clamp_min(1e-8).square()).sum([1])
    numbers, direct = ops.relight.convolve_spoiled(padded, energies, w, {1}, height, width)
    images = ops.relight.winograd_images_{1}(padded)
    batch, rows, columns = x.size(0), images.size(2) // {2}, images.size(3) // {2}
    images = images.permute(0, 2, 3, 1).view(batch, rows, {2}, columns, {2}, 1, x.size(1))
    sums = ops.relight.sum_products(images, ops.relight.winograd_filters_{1}(w).unsqueeze(1), 1)
    sums = sums.view(batch, rows * {2}, columns * {2}, w.size(0)).permute(0, 3, 1, 2)
    y = ops.relight.winograd_results_{1}(sums){3}
    mended = ops.relight.pick(direct.t().unsqueeze(1).unsqueeze(1), numbers)
    y = torch.where(numbers.expand_as(y) == 0, y, mended)
    return ops.relight.compact(y if b is None else y + b.view(-1, 1, 1)))",
                      convolution_signature, block, block + 2, fits ? "" : cut_off),
          [=](const Match& match) {
            if (best_winograd_block(match) != block) return false;
            const auto is_whole = [&](const SymInt& size) {
              return identical(floor_mod(size, block), 0);
            };
            const SymSizes& sizes = match.layout("y").sizes;
            if ((is_whole(sizes[2]) && is_whole(sizes[3])) != fits) return false;
            // These read every weight, so only the one rewrite that suits the sizes asks them.
            const Tensor& filters = match["w"]->constant()->as_tensor();
            return are_ordinary(filters) && agree_on_channels(filters);
          }};
}

/// Transforms constant filters at compile time, which `fold_tensors` would not, as they grow.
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
    return constant_tensor(builder, folded->front().as_tensor(), /*is_on_host=*/false);
  });
}

/// Clearing all its rows would cost a pass over memory, though only the numbered ones are picked.
void skip_clearing(Editor& editor, Node* node) {
  const Operator& op = convolve_spoiled_without_clearing();
  if (node->name() != op.schema.name) return;
  const Node* twin =
      editor.insert(node, [&](Builder& builder) { return builder.call(op, node->inputs()); });
  editor.replace(node, twin->outputs());
}

}  // namespace

Rule winograd() {
  static const Rule rule = rewriter({winograd_in_blocks(4, true), winograd_in_blocks(4, false),
                                     winograd_in_blocks(2, true), winograd_in_blocks(2, false)});
  return [](Editor& editor, Node* node) {
    const Node* before = node->previous();
    const Node* after = node->next();
    rule(editor, node);
    if (node->parent() != nullptr) return fold_winograd_filters(editor, node);
    // The replacement now stands where the convolution did.
    for (Node* made = before->next(); made != after;)
      skip_clearing(editor, std::exchange(made, made->next()));
  };
}

}  // namespace relight
