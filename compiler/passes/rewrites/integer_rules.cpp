// Makes contractions of the sums of quantized layers, on as many terms at once as the target can
// multiply.

#include <fmt/core.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/product_lowering.h"

namespace relight {
namespace {

/// What one instruction multiplies: two int16, four bytes, four bytes of 7 bits, or four signed
/// bytes.
enum class Terms : uint8_t { pairs, quads, small_quads, signed_quads };

std::string_view sum_of(Terms terms) {
  if (terms == Terms::signed_quads) return "sum_signed_products";
  return terms == Terms::small_quads ? "sum_small_products" : "sum_products";
}

/// Steps fit into bytes only with an offset, so each sum has that many times the sum of its weights
/// too much. That is cheap to take off only where the weights are constant.
Terms terms_for(const Match& match) {
  const int64_t span = match["span"]->constant()->as_int();
  const ByteProducts products = match.target().byte_products;
  if (match["w"]->constant() == nullptr || span > UINT8_MAX) return Terms::pairs;
  if (products == ByteProducts::exact) return Terms::quads;
  if (products == ByteProducts::both_signed) return Terms::signed_quads;
  return products == ByteProducts::saturating && span <= INT8_MAX ? Terms::small_quads
                                                                  : Terms::pairs;
}

/// In `body`, `bundles` is the weight with its channels last, padded with `spare` zeros and
/// bundled.
Rewrite lowered(std::string pattern, std::string_view parameters, std::string_view offset,
                std::string_view body, Terms terms) {
  const bool has_bytes = terms != Terms::pairs;
  const bool is_signed = terms == Terms::signed_quads;
  const std::string source = fmt::format(R"(
def forward(steps, w, {}):
    offset = {}{}
    spare = -w.size(1) % {{count}}
    rows = w.movedim(1, -1)
    if spare > 0:
        rows = ops.relight.constant_pad(rows, [0, spare])
    bundles = ops.relight.bundled(rows.contiguous(), -1, {{count}}).movedim(-1, 1)
    x = ops.relight.convert(steps, torch.int16)
    if {{has_bytes}}:
        x = ops.relight.convert(x + offset, torch.{}){}
    if {{has_bytes}}:
        all_weights = w.flatten(1)
        ones = all_weights[0] == all_weights[0]
        totals = ops.relight.integer_linear(ones, all_weights, ones[0], 256)
        y = y - (totals * offset).view([-1] + [1] * (w.dim() - 2))
    return y)",
                                         parameters, offset, is_signed ? " - 128" : "",
                                         is_signed ? "int8" : "uint8", body);
  return {std::move(pattern),
          fmt::format(fmt::runtime(source), fmt::arg("count", has_bytes ? 4 : 2),
                      fmt::arg("has_bytes", has_bytes ? "True" : "False"),
                      fmt::arg("sum", sum_of(terms))),
          [terms](const Match& match) {
            return match["span"]->constant() != nullptr &&
                   element_count(match.layout("w").sizes).is_constant() &&
                   typical_count(match["y"]) > 0 && typical_count(match["w"]) > 0 &&
                   terms_for(match) == terms;
          }};
}

}  // namespace

std::vector<Rewrite> integer_contractions() {
  std::vector<Rewrite> rewrites;
  for (const Terms terms : {Terms::pairs, Terms::quads, Terms::small_quads, Terms::signed_quads}) {
    rewrites.push_back(lowered(R"(
graph(%steps, %w, %offset, %span : int):
  %y = relight::integer_linear(%steps, %w, %offset, %span)
  return (%y))",
                               "zero, span: int", "ops.relight.convert(zero, torch.int32)", R"(
    if spare > 0:
        x = ops.relight.constant_pad(x, [0, spare])
    y = ops.relight.{sum}(ops.relight.bundled(ops.relight.compact(x), -1, {count}).unsqueeze(-2), bundles, 1))",
                               terms));
    rewrites.push_back(lowered(R"(
graph(%steps, %w, %offset : int, %span : int, %stride : int[], %padding : int[], %dilation : int[], %groups : int):
  %y = relight::integer_convolution(%steps, %w, %offset, %span, %stride, %padding, %dilation, %groups)
  return (%y))",
                               "zero: int, span: int, stride: List[int], padding: List[int], "
                               "dilation: List[int], groups: int",
                               "zero", R"(
    if spare > 0:
        x = ops.relight.constant_pad(x.unflatten(1, [groups, w.size(1)]), [0, 0] * (w.dim() - 2) + [0, spare]).flatten(1, 2)
    image = ops.relight.bundled(ops.relight.pad_images(x, padding, offset if {has_bytes} else 0), 1, {count})
    windows = ops.relight.windows(image, bundles, stride, dilation, groups)
    y = ops.relight.{sum}(windows, ops.relight.filters(bundles, groups), w.dim() - 1)
    y = y.view([x.size(0), w.size(0)] + y.size()[3:]))",
                               terms));
  }
  return rewrites;
}

}  // namespace relight
