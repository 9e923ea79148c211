// Where the greatest or the least element is, as two reductions that share a kernel: the extremum,
// and then the least position that has it.

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/source_text.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

bool has_one_known_dim(const Match& match) {
  return match["dim"]->constant() != nullptr && match.layout("x").rank() > 0;
}

/// The statements that find the positions, as `at`, with the dimension kept. A NaN makes the
/// extremum a NaN too, which no number equals.
std::string locating(std::string_view extremum, int64_t dim, int64_t rank, const SymInt& length) {
  // Narrow positions fill half as many registers.
  const DType dtype = length.bounds().max <= INT32_MAX ? DType::int32 : DType::int64;
  return fmt::format(
      R"(
    is_best = (x == x.a{0}([{1}], True)) | (x != x)
    positions = {2}
    at = torch.where(is_best, positions, x.size({1})).amin([{1}], True).long())",
      extremum, dim,
      lying_along(fmt::format("ops.relight.positions(x.size({})).to({})", dim, dtype_code(dtype)),
                  dim, rank));
}

std::string write_position(std::string_view extremum, const Match& match) {
  const SymLayout& input = match.layout("x");
  const std::string_view signature = "def forward(x, dim: Optional[int], keeps: bool):";
  if (match["dim"]->constant()->is_none()) {
    return fmt::format("{}\n    x = x.flatten(){}\n    return ops.relight.compact(at[0]{})",
                       signature, locating(extremum, 0, 1, element_count(input.sizes)),
                       repeated(".unsqueeze(0)", match.layout("y").rank()));
  }
  const int64_t dim = wrap_dim(match["dim"]->constant()->as_int(), input.rank());
  return fmt::format("{}{}\n    return ops.relight.compact(at if keeps else at.squeeze({}))",
                     signature, locating(extremum, dim, input.rank(), input.sizes[dim]), dim);
}

Rewrite position_of(std::string_view extremum) {
  return written_rewrite(
      fmt::format(
          "graph(%x, %dim : int?, %keeps : bool): %y = aten::arg{}(%x, %dim, %keeps) return (%y)",
          extremum),
      has_one_known_dim, [=](const Match& match) { return write_position(extremum, match); });
}

/// The value is fetched from its position, since the extremum of two zeros may have either sign.
Rewrite value_and_position_of(std::string_view extremum) {
  return written_rewrite(
      fmt::format("graph(%x, %dim : int, %keeps : bool): %y, %at = aten::{}(%x, %dim, %keeps) "
                  "return (%y, %at)",
                  extremum),
      has_one_known_dim, [=](const Match& match) {
        const SymLayout& input = match.layout("x");
        const int64_t dim = wrap_dim(match["dim"]->constant()->as_int(), input.rank());
        return fmt::format(R"(
def forward(x, dim: int, keeps: bool):{1}
    y = ops.relight.pick(x.unsqueeze(-1).transpose({0}, -1), at)
    if not keeps:
        y, at = y.squeeze({0}), at.squeeze({0})
    return ops.relight.compact(y), ops.relight.compact(at))",
                           dim, locating(extremum, dim, input.rank(), input.sizes[dim]));
      });
}

/// A decomposed graph asks for the indices of its maxima, whether it uses them or not.
Rewrite maxima_without_indices() {
  return written_rewrite(
      R"(graph(%x, %kernel : int[], %stride : int[], %padding : int[], %dilation : int[], %ceil : bool):
           %y, %at = relight::window_maxima(%x, %kernel, %stride, %padding, %dilation, %ceil)
           return (%y))",
      [](const Match& match) {
        const Sizes kernel = match.integers("kernel").value();
        const Sizes padding = match.integers("padding").value();
        return is_floating(match.layout("x").dtype) && typical_count(match["y"]) > 0 &&
               2 * std::ranges::max(padding) <= std::ranges::min(kernel);
      },
      [](const Match& match) {
        const Sizes kernel = match.integers("kernel").value();
        const Sizes stride = match.integers("stride").value();
        const Window window(stride.empty() ? kernel : stride, match.integers("padding").value(),
                            match.integers("dilation").value(), std::ssize(kernel));
        std::string source = R"(
def forward(x, kernel: List[int], stride: List[int], padding: List[int], dilation: List[int], ceil: bool):)";
        for (int64_t dim = 0; dim < std::ssize(kernel); ++dim) {
          source += fmt::format("\n    x = ops.relight.max_pool_along(x, {}, {}, {}, {}, {}, ceil)",
                                dim - std::ssize(kernel), kernel[dim], window.stride[dim],
                                window.padding[dim], window.dilation[dim]);
        }
        return source + "\n    return x";
      });
}

}  // namespace

Rule expand_extrema() {
  static const Rule rule =
      rewriter({position_of("max"), position_of("min"), value_and_position_of("max"),
                value_and_position_of("min"), maxima_without_indices()});
  return rule;
}

}  // namespace relight
