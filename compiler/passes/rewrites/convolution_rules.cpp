// Convolutions that become plainer ones, for which there are faster methods.
//
// With a stride of s, the results of a transposed convolution fall into s *phases* along each
// dimension. Each phase is a plain convolution of the input with every s-th tap, in reverse order.

#include <algorithm>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/product_lowering.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/source_text.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

/// Phases with unequal numbers of taps are a convolution each, of which there are at most so many.
constexpr int64_t most_unequal_phases = 8;

class Phases {
 public:
  /// Gives nothing unless each result belongs to a phase that has a tap.
  static std::optional<Phases> of(const Match& match) {
    const SymLayout& weight = match.layout("w");
    if (!is_floating(weight.dtype) || !element_count(weight.sizes).is_constant() ||
        typical_count(match["x"]) == 0 || typical_count(match["y"]) == 0) {
      return std::nullopt;
    }
    Phases phases(match);
    const Sizes extra = per_dim(match.integers("extra").value(), phases.rank_);
    for (int64_t dim = 0; dim < phases.rank_; ++dim) {
      const int64_t stride = phases.window_.stride[dim];
      const int64_t spare = phases.taps_[dim] * stride - phases.kernel_[dim];
      if (phases.window_.dilation[dim] != 1 || phases.kernel_[dim] < stride ||
          extra[dim] - phases.window_.padding[dim] > spare) {
        return std::nullopt;
      }
    }
    if (!phases.are_equal() && element_count(phases.window_.stride) > most_unequal_phases)
      return std::nullopt;
    return phases;
  }

  /// `y` has the dimensions (batch, groups, phases..., filters of a group, positions...) at first.
  std::string source() const {
    std::vector<int64_t> order = {0, 1, 2 + rank_};
    std::string sizes, cropping;
    for (int64_t dim = 0; dim < rank_; ++dim) {
      order.insert(order.end(), {3 + rank_ + dim, 2 + dim});
      const int64_t stride = window_.stride[dim];
      sizes += fmt::format(", (x.size({}) + {}) * {}", 2 + dim, taps_[dim] - 1, stride);
      cropping += fmt::format(
          ".narrow({0}, {1}, (x.size({0}) - 1) * {2} + {3} + extra[{4} % len(extra)])", 2 + dim,
          window_.padding[dim], stride, kernel_[dim] - 2 * window_.padding[dim], dim);
    }
    return fmt::format(R"(
def forward(x, w, b: Optional[Tensor], stride: List[int], padding: List[int], dilation: List[int],
            extra: List[int], groups: int):
    filters = w.size(1)
    weights = w.unflatten(0, [groups, -1]).transpose(1, 2){}
    y = ops.relight.compact(y.permute({})).view([x.size(0), groups * filters{}])
    return ops.relight.compact(y{}))",
                       are_equal() ? as_one_convolution() : as_several_convolutions(), order, sizes,
                       cropping);
  }

 private:
  explicit Phases(const Match& match)
      : rank_(match.layout("w").rank() - leading_dims),
        window_(match.integers("stride").value(), match.integers("padding").value(),
                match.integers("dilation").value(), rank_) {
    for (int64_t dim = 0; dim < rank_; ++dim) {
      kernel_.push_back(match.layout("w").sizes[leading_dims + dim].hint());
      taps_.push_back(ceil_div(kernel_.back(), window_.stride[dim]));
    }
  }

  bool are_equal() const {
    return element_count(kernel_) == element_count(taps_) * element_count(window_.stride);
  }

  /// `weights` has the filters first, and its taps in their original order.
  std::string convolving(std::string_view weights, std::string_view bias) const {
    std::vector<int64_t> dims, padding;
    for (int64_t dim = 0; dim < rank_; ++dim) {
      dims.push_back(leading_dims + dim);
      padding.push_back(taps_[dim] - 1);
    }
    return fmt::format(
        "ops.relight.convolution(x, {}.flip({}).contiguous(), {}, [1], {}, [1], groups)", weights,
        dims, bias, padding);
  }

  std::string as_one_convolution() const {
    std::string splitting;
    std::vector<int64_t> order = {0, 1, 2};
    for (int64_t dim = 0; dim < rank_; ++dim) {
      splitting +=
          fmt::format(".unflatten({}, [{}, {}])", 3 + 2 * dim, taps_[dim], window_.stride[dim]);
      order.insert(order.begin() + 1 + dim, 4 + 2 * dim);
      order.push_back(3 + 2 * dim);
    }
    return fmt::format(R"(
    weights = weights{}.permute({}).flatten(0, {})
    bias = None if b is None else b.reshape([groups, 1, -1]).expand([-1, {}, -1]).flatten()
    y = {}.unflatten(1, [groups, {}, filters]))",
                       splitting, order, rank_ + 1, element_count(window_.stride),
                       convolving("weights", "bias"), fmt::join(window_.stride, ", "));
  }

  /// Taps of zero would make the phases equal, but turn an infinite input into NaNs.
  std::string as_several_convolutions() const {
    std::vector<std::string> phases;
    for (int64_t phase = 0; phase < element_count(window_.stride); ++phase) {
      std::string weights = "weights.flatten(0, 1)";
      std::string aligning;
      for (int64_t dim = rank_ - 1, rest = phase; dim >= 0; rest /= window_.stride[dim--]) {
        const int64_t first = rest % window_.stride[dim];
        const int64_t missing = taps_[dim] - ceil_div(kernel_[dim] - first, window_.stride[dim]);
        weights += fmt::format(".slice({}, {}, None, {})", 2 + dim, first, window_.stride[dim]);
        aligning +=
            fmt::format(".narrow({0}, {1}, x.size({0}) + {2})", 2 + dim, missing, taps_[dim] - 1);
      }
      phases.push_back(convolving(weights, "b") + aligning + ".unflatten(1, [groups, filters])");
    }
    return fmt::format("\n    y = torch.stack([{}], 2).unflatten(2, [{}])", fmt::join(phases, ", "),
                       fmt::join(window_.stride, ", "));
  }

  int64_t rank_;
  Window window_;
  Sizes kernel_;
  /// The taps of the phase that has most, along each dimension.
  Sizes taps_;
};

Rewrite transposed_convolution() {
  return written_rewrite(
      R"(graph(%x, %w, %b : Tensor?, %stride : int[], %padding : int[], %dilation : int[],
               %extra : int[], %groups : int):
           %y = relight::transposed_convolution(%x, %w, %b, %stride, %padding, %dilation, %extra, %groups)
           return (%y))",
      [](const Match& match) { return Phases::of(match).has_value(); },
      [](const Match& match) { return Phases::of(match).value().source(); });
}

/// Filters that see one frame of a video at a time take the frames as a batch of images.
Rewrite convolution_of_frames() {
  return {std::string(convolution_pattern),
          fmt::format(R"({}
    frames = x.transpose(1, 2).flatten(0, 1)
    y = ops.relight.convolution(frames, w.squeeze(2), b, [1], padding[-2:], [1], groups)
    return ops.relight.compact(y.unflatten(0, [x.size(0), x.size(2)]).transpose(1, 2)))",
                      convolution_signature),
          [](const Match& match) {
            const SymSizes& sizes = match.layout("w").sizes;
            const auto is_one = [](int64_t number) { return number == 1; };
            return match.target().is_cpu() && sizes.size() == 5 &&
                   match["w"]->constant() != nullptr &&
                   identical({sizes.begin() + 2, sizes.end()}, SymSizes{1, 3, 3}) &&
                   std::ranges::all_of(match.integers("stride").value(), is_one) &&
                   std::ranges::all_of(match.integers("dilation").value(), is_one) &&
                   match.integers("padding").value().front() == 0;
          }};
}

}  // namespace

Rule simplify_convolutions() {
  static const Rule rule = rewriter({transposed_convolution(), convolution_of_frames()});
  return rule;
}

}  // namespace relight
