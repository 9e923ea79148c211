// Pooling of any kind as a gather of all the windows, and a reduction over their taps. The gather
// fuses into the reduction, so no window is stored.

#include <fmt/ranges.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/source_text.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

/// Writes the statements for the last `rank` dimensions of `x`. The windows have a dimension for
/// the positions along each of those, and then one for the taps along each.
class Windows {
 public:
  explicit Windows(int64_t rank) : rank_(rank) {}

  /// Adds the next dimension. The expressions may use its `size`, and those behind `count` the
  /// window's `position`. A window has the taps from `first` on that lie before `end`.
  void add(std::string_view count, std::string_view first, std::string_view end,
           std::string_view taps, int64_t step = 1) {
    const int64_t dim = std::ssize(taps_);
    statements_ += fmt::format(
        R"(
    size = x.size({1})
    position = {2}
    first, end = {3}, {4}
    at{0} = first + {5} * {6}
    inside{0} = (at{0} >= 0) & (at{0} < end.clamp_max(size))
    span{0}, length{0} = end - first, end.clamp_max(size) - first.clamp_min(0)
    at{0} = torch.where(inside{0}, at{0}, torch.where(first < 0, first % {6}, first))
    flat = flat * size + at{0})",
        dim, dim - rank_,
        lying_along(fmt::format("ops.relight.positions({})", count), dim, 2 * rank_), first, end,
        lying_along(fmt::format("ops.relight.positions({})", taps), rank_ + dim, 2 * rank_), step);
    taps_.push_back(-1 - dim);
  }

  /// A tap outside its window repeats the window's first. Of NaNs the last wins, and of equals the
  /// first.
  std::string maxima() const {
    return fmt::format(R"({0}
    best = windows.amax({1}, True)
    last_nan = torch.where(windows != windows, flat, -1).amax({1})
    first_best = torch.where(windows == best, flat, x.numel()).amin({1})
    at = ops.relight.compact(torch.where(last_nan < 0, first_best, last_nan))
    return ops.relight.pick(x.flatten({2}){3}, at), at)",
                       gathering(), taps_, -rank_, repeated(".unsqueeze(-2)", rank_));
  }

  /// The divisor is the product of `span` or of `length` over all dimensions, or the given one.
  std::string averages(DType dtype, std::string_view measure, const Value& divisor = {}) const {
    return fmt::format(
        R"({0}
    sums = torch.where({1}, windows.to({2}), 0).sum({3}, True)
    return ops.relight.compact((sums / ({4})).to(x.dtype).flatten({5})))",
        gathering(), for_each_dim("inside", " & "), dtype_code(widened(dtype)), taps_,
        divisor.is_none() ? for_each_dim(measure, " * ") : std::to_string(divisor.as_int()),
        -1 - rank_);
  }

 private:
  std::string for_each_dim(std::string_view name, std::string_view separator) const {
    std::vector<std::string> names(rank_);
    for (int64_t dim = 0; dim < rank_; ++dim) names[dim] = fmt::format("{}{}", name, dim);
    return fmt::to_string(fmt::join(names, separator));
  }

  std::string gathering() const {
    return fmt::format(
        "\n    flat = torch.zeros([], dtype=torch.int64){}\n    windows = ops.relight.pick(x{}, "
        "{})",
        statements_, repeated(fmt::format(".unsqueeze({})", -1 - rank_), 2 * rank_),
        for_each_dim("at", ", "));
  }

  int64_t rank_;
  std::string statements_;
  std::vector<int64_t> taps_;
};

Windows sliding_windows(const Match& match, const Sizes& dilation) {
  const Sizes kernel = match.integers("kernel").value();
  const Sizes stride = match.integers("stride").value();
  const Window window(stride.empty() ? kernel : stride, match.integers("padding").value(), dilation,
                      std::ssize(kernel));
  Windows windows(std::ssize(kernel));
  for (int64_t dim = 0; dim < std::ssize(kernel); ++dim) {
    const int64_t step = window.stride[dim];
    const int64_t padding = window.padding[dim];
    const int64_t reach = window.reach(dim, kernel[dim]);
    const int64_t overhang =
        match["ceil"]->constant()->as_bool() ? std::min(step - 1, reach - padding) : 0;
    const std::string first = fmt::format("position * {} - {}", step, padding);
    windows.add(fmt::format("(size + {}) // {}", overhang + 2 * padding - reach + step - 1, step),
                first, fmt::format("({} + {}).clamp_max(size + {})", first, reach + 1, padding),
                std::to_string(kernel[dim]), window.dilation[dim]);
  }
  return windows;
}

Windows adaptive_windows(const Match& match) {
  const Sizes counts = match.integers("size").value();
  Windows windows(std::ssize(counts));
  for (int64_t dim = match.layout("x").rank() - std::ssize(counts); const int64_t count : counts) {
    const SymInt& size = match.layout("x").sizes[dim++];
    const bool is_even = size.is_constant() && size.hint() % count == 0;
    windows.add(std::to_string(count), fmt::format("position * size // {}", count),
                fmt::format("((position + 1) * size + {}) // {}", count - 1, count),
                fmt::format("(size + {}) // {} + {}", count - 1, count, is_even ? 0 : 1));
  }
  return windows;
}

bool has_results(const Match& match) { return typical_count(match["y"]) > 0; }

/// Taps that lie far apart may all fall into the padding.
bool has_a_tap_in_each_window(const Match& match) {
  const int64_t rank = std::ssize(match.integers("kernel").value());
  const Window window({1}, match.integers("padding").value(), match.integers("dilation").value(),
                      rank);
  const SymSizes& sizes = match.layout("x").sizes;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (window.padding[dim] > 0 &&
        !provably_at_most(window.dilation[dim], sizes[sizes.size() - rank + dim]))
      return false;
  }
  return has_results(match);
}

bool has_constant_counts(const Match& match) {
  return has_results(match) && match.integers("size");
}

constexpr std::string_view sliding_parameters =
    "def forward(x, kernel: List[int], stride: List[int], padding: List[int], ";
constexpr std::string_view adaptive_signature = "def forward(x, counts: List[int]):";

Rewrite sliding_maxima() {
  return written_rewrite(
      R"(graph(%x, %kernel : int[], %stride : int[], %padding : int[], %dilation : int[], %ceil : bool):
           %y, %at = relight::window_maxima(%x, %kernel, %stride, %padding, %dilation, %ceil)
           return (%y, %at))",
      has_a_tap_in_each_window, [](const Match& match) {
        return fmt::format("{}dilation: List[int], ceil: bool):{}", sliding_parameters,
                           sliding_windows(match, match.integers("dilation").value()).maxima());
      });
}

Rewrite sliding_averages() {
  return written_rewrite(
      R"(graph(%x, %kernel : int[], %stride : int[], %padding : int[], %ceil : bool,
               %counts_padding : bool, %divisor : int?):
           %y = relight::window_averages(%x, %kernel, %stride, %padding, %ceil, %counts_padding, %divisor)
           return (%y))",
      [](const Match& match) {
        return has_results(match) && is_floating(match.layout("x").dtype) &&
               match["counts_padding"]->constant() != nullptr;
      },
      [](const Match& match) {
        const bool counts_padding = match["counts_padding"]->constant()->as_bool();
        return fmt::format(
            "{}ceil: bool, counts_padding: bool, divisor: Optional[int]):{}", sliding_parameters,
            sliding_windows(match, {1})
                .averages(match.layout("x").dtype, counts_padding ? "span" : "length",
                          *match["divisor"]->constant()));
      });
}

Rewrite adaptive_maxima() {
  return written_rewrite(
      "graph(%x, %size : int[]): %y, %at = relight::adaptive_maxima(%x, %size) return (%y, %at)",
      has_constant_counts, [](const Match& match) {
        return std::string(adaptive_signature) + adaptive_windows(match).maxima();
      });
}

Rewrite adaptive_averages() {
  return written_rewrite(
      "graph(%x, %size : int[]): %y = relight::adaptive_averages(%x, %size) return (%y)",
      has_constant_counts, [](const Match& match) {
        return std::string(adaptive_signature) +
               adaptive_windows(match).averages(match.layout("x").dtype, "length");
      });
}

}  // namespace

Rule gather_pooling_windows() {
  static const Rule rule =
      rewriter({sliding_maxima(), sliding_averages(), adaptive_maxima(), adaptive_averages()});
  return rule;
}

}  // namespace relight
