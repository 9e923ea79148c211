#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/product_lowering.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"

namespace relight {
namespace {

/// A convolution whose windows need more bytes runs on the host, which copies only a few at a time.
constexpr double most_window_bytes = 1 << 30;

bool windows_fit(const Match& match) {
  const SymLayout& weight = match.layout("w");
  const auto count = [&](const char* name) {
    return static_cast<double>(typical_count(match[name]));
  };
  const auto filters = static_cast<double>(weight.sizes[0].hint());
  const double groups = match["groups"]->constant()->to_double();
  const double elements = count("y") / filters * count("w") / filters * groups;
  return elements * static_cast<double>(item_size(weight.dtype)) <= most_window_bytes;
}

/// One kernel copies the windows into the columns of a matrix, which cuBLAS multiplies.
Rewrite convolution(int64_t rank) {
  std::string pads;
  std::string unfolding;
  for (int64_t dim = 0; dim < rank; ++dim) {
    pads.insert(0, fmt::format("padding[{0} % len(padding)], padding[{0} % len(padding)], ", dim));
    unfolding += fmt::format(R"(
    step = dilation[{0} % len(dilation)]
    reach = (w.size(2 + {0}) - 1) * step + 1
    windows = windows.unfold(2 + 2 * {0}, reach, stride[{0} % len(stride)])
    windows = windows[..., ::step].movedim(-1, 2 + {0}))",
                             dim);
  }
  return {std::string(convolution_pattern),
          fmt::format(R"({}
    rank = w.dim() - 2
    windows = ops.relight.constant_pad(x, [{}]) if max(padding) > 0 else x{}
    columns = ops.relight.compact(windows)
    depth = w[0].numel()
    filters = w.reshape(groups, w.size(0) // groups, depth)
    sizes = [x.size(0), w.size(0)] + columns.size()[2 + rank:]
    columns = columns.flatten(2 + rank).view(x.size(0), groups, depth, -1)
    if b is not None and x.element_size() == 2:
        # Added afterwards, it would meet a product that is rounded already.
        addend = b.reshape(groups, -1, 1).expand(x.size(0), -1, -1, -1).flatten(0, 1)
        filters = filters.expand(x.size(0), -1, -1, -1).flatten(0, 1)
        return torch.baddbmm(addend, filters, columns.flatten(0, 1)).view(sizes)
    y = torch.matmul(filters, columns).view(sizes)
    return y if b is None else y + b.view([-1] + [1] * rank))",
                      convolution_signature, pads, unfolding),
          [rank](const Match& match) {
            const auto is_constant = [&](const char* name) {
              return match[name]->constant() != nullptr;
            };
            return match.layout("w").rank() == 2 + rank && is_floating(match.layout("y").dtype) &&
                   typical_count(match["x"]) > 0 && typical_count(match["y"]) > 0 &&
                   std::ranges::all_of(std::array{"stride", "padding", "dilation", "groups"},
                                       is_constant) &&
                   windows_fit(match);
          }};
}

/// A 16-bit layer keeps its bias, as the product would otherwise be rounded once more.
Rewrite separate_bias() {
  return {"graph(%x, %w, %b): %y = aten::linear(%x, %w, %b) return (%y)",
          "def forward(x, w, b): return torch.linear(x, w) + b", [](const Match& match) {
            const DType dtype = match.layout("y").dtype;
            return match["b"]->layout() != nullptr && match.layout("b").rank() == 1 &&
                   match.layout("w").rank() == 2 && is_floating(dtype) && widened(dtype) == dtype;
          }};
}

Rewrite flag_bad_indices() {
  return {.pattern = R"(
graph(%index, %least : int, %size : int):
  relight::check_indices(%index, %least, %size, None)
  return ())",
          .replacement = R"(
def forward(index, least: int, size: int):
    ops.relight.check_indices(index, least, size, ((index < least) | (index >= size)).any()))",
          .keeps_failures = true};
}

}  // namespace

Rule lower_for_gpu() {
  static const Rule rule = rewriter(
      {convolution(1), convolution(2), convolution(3), separate_bias(), flag_bad_indices()});
  return rule;
}

}  // namespace relight
