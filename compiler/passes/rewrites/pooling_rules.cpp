// Average pooling as a sum over a view of the windows.

#include <algorithm>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/source_text.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

/// The windows along one dimension.
struct Windows {
  int64_t dim;
  int64_t length;
  int64_t stride;
  int64_t before = 0;
  /// The last window may overhang the padding, and this includes what it needs.
  int64_t after = 0;
};

/// The statements that leave the sum of each window in `sums`.
std::string summing(const Match& match, std::span<const Windows> windows) {
  std::vector<int64_t> pads, summed;
  std::string unfolding;
  for (const auto& [dim, length, stride, before, after] : windows) {
    pads.insert(pads.begin(), {before, after});
    summed.push_back(-1 - std::ssize(summed));
    unfolding += fmt::format(".unfold({}, {}, {})", dim, length, stride);
  }
  std::string padded = fmt::format("x.to({})", dtype_code(widened(match.layout("x").dtype)));
  if (std::ranges::max(pads) > 0)
    padded = fmt::format("ops.relight.constant_pad({}, {})", padded, pads);
  return fmt::format("\n    sums = {}{}.sum({})", padded, unfolding, summed);
}

/// Gives nothing where a window overhangs by an amount that is not constant.
std::optional<std::vector<Windows>> sliding_windows(const Match& match) {
  const std::optional<Sizes> kernel = match.integers("kernel");
  const std::optional<Sizes> stride = match.integers("stride");
  const std::optional<Sizes> padding = match.integers("padding");
  const Window window(stride->empty() ? *kernel : *stride, *padding, {1}, std::ssize(*kernel));
  const SymSizes& sizes = match.layout("x").sizes;
  std::vector<Windows> all;
  for (int64_t dim = std::ssize(sizes) - std::ssize(*kernel); const int64_t length : *kernel) {
    const int64_t step = window.stride[all.size()];
    const int64_t before = window.padding[all.size()];
    int64_t after = before;
    if (match["ceil"]->constant()->as_bool()) {
      const SymInt needed =
          (match.layout("y").sizes[dim] - 1) * step + length - before - sizes[dim];
      if (!needed.is_constant()) return std::nullopt;
      after = std::max<int64_t>(needed.hint(), 0);
    }
    all.push_back({dim++, length, step, before, after});
  }
  return all;
}

std::string write_sliding_averages(const Match& match) {
  const std::vector<Windows> windows = sliding_windows(match).value();
  std::string source = R"(
def forward(x, kernel: List[int], stride: List[int], padding: List[int], ceil: bool,
            counts_padding: bool, divisor: Optional[int]):)" +
                       summing(match, windows);
  const bool counts_padding = match["counts_padding"]->constant()->as_bool();
  std::string divisor = "1";
  for (const auto& [dim, length, stride, before, after] : windows) {
    const int64_t counted = counts_padding ? before : 0;
    if (before <= counted && after <= counted) {
      divisor += fmt::format(" * {}", length);
      continue;
    }
    source += fmt::format(R"(
    start = ops.relight.positions(sums.size({0})) * {1} - {2}
    count{0} = (start + {3}).clamp_max(x.size({0}) + {4}) - start.clamp_min(-{4}))",
                          dim, stride, before, length, counted);
    divisor += " * " + lying_along(fmt::format("count{}", dim), dim, match.layout("x").rank());
  }
  if (const Value& given = *match["divisor"]->constant(); !given.is_none())
    divisor = std::to_string(given.as_int());
  return fmt::format("{}\n    return ops.relight.compact((sums / ({})).to(x.dtype))", source,
                     divisor);
}

bool pools_floats(const Match& match) {
  return is_floating(match.layout("x").dtype) && typical_count(match["y"]) > 0;
}

Rewrite sliding_averages() {
  return written_rewrite(
      R"(graph(%x, %kernel : int[], %stride : int[], %padding : int[], %ceil : bool,
               %counts_padding : bool, %divisor : int?):
           %y = relight::window_averages(%x, %kernel, %stride, %padding, %ceil, %counts_padding, %divisor)
           return (%y))",
      [](const Match& match) {
        return pools_floats(match) && match["counts_padding"]->constant() != nullptr &&
               sliding_windows(match);
      },
      write_sliding_averages);
}

/// Gives nothing unless the windows are all alike.
std::optional<std::vector<Windows>> adaptive_windows(const Match& match) {
  const std::optional<Sizes> counts = match.integers("size");
  if (!counts) return std::nullopt;
  const SymSizes& sizes = match.layout("x").sizes;
  std::vector<Windows> all;
  for (int64_t dim = std::ssize(sizes) - std::ssize(*counts); const int64_t count : *counts) {
    if (!sizes[dim].is_constant() || sizes[dim].hint() % count != 0) return std::nullopt;
    const int64_t length = sizes[dim].hint() / count;
    all.push_back({dim++, length, length});
  }
  return all;
}

Rewrite adaptive_averages() {
  return written_rewrite(
      "graph(%x, %size : int[]): %y = relight::adaptive_averages(%x, %size) return (%y)",
      [](const Match& match) { return pools_floats(match) && adaptive_windows(match); },
      [](const Match& match) {
        const std::vector<Windows> windows = adaptive_windows(match).value();
        int64_t count = 1;
        for (const Windows& each : windows) count *= each.length;
        return fmt::format("def forward(x, size: List[int]):{}\n    return (sums / {}).to(x.dtype)",
                           summing(match, windows), count);
      });
}

}  // namespace

Rule expand_average_pools() {
  static const Rule rule = rewriter({sliding_averages(), adaptive_averages()});
  return rule;
}

}  // namespace relight
