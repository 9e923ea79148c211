// Resizing an image, and sampling it on a grid, as weighted sums of gathers.

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/source_text.h"
#include "runtime/ops/layers/grid_sampling.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

std::string write_resizing(std::string_view filter, int64_t taps, const Match& match) {
  const SymLayout& image = match.layout("x");
  const DType working = taps == 1 ? image.dtype : widened(image.dtype);
  std::string source = fmt::format(R"(
def forward(x, size: List[int], aligned: bool, scales: List[float]):
    y = x.to({}))",
                                   dtype_code(working));
  std::map<int64_t, std::string> nearest;
  for (int64_t dim = image.rank() - 1; dim >= leading_dims; --dim) {
    // Only a line through two samples is sure to give the first as it is.
    if (taps == 2 && identical(image.sizes[dim], match.layout("y").sizes[dim])) continue;
    source += fmt::format(
        "\n    at{0}, by{0} = ops.relight.{1}_taps(x.size()[2:], size, aligned, scales, {2}, "
        "x.dtype)",
        dim, filter, dim - leading_dims);
    if (taps == 1) {
      nearest[dim] = fmt::format("at{}[0]", dim);
      continue;
    }
    std::vector<std::string> terms;
    terms.reserve(taps);
    for (int64_t tap = 0; tap < taps; ++tap) {
      terms.push_back(picked_along("y", image.rank(), {{dim, fmt::format("at{}[{}]", dim, tap)}}) +
                      " * " + lying_along(fmt::format("by{}[{}]", dim, tap), dim, image.rank()));
    }
    source += fmt::format("\n    y = {}", fmt::join(terms, " + "));
  }
  return fmt::format("{}\n    return {}.to(x.dtype)", source,
                     picked_along("y", image.rank(), nearest));
}

/// A filter with several taps resizes one dimension after the other, as the interpreter does.
Rewrite resizing(std::string_view filter, int64_t taps) {
  return written_rewrite(
      fmt::format("graph(%x, %size : int[], %aligned : bool, %scales : float[]): "
                  "%y = relight::resample_{}(%x, %size, %aligned, %scales) return (%y)",
                  filter),
      [taps](const Match& match) {
        const SymLayout& image = match.layout("x");
        return (taps == 1 || is_floating(image.dtype)) && typical_count(match["x"]) > 0 &&
               image.sizes.size() <= leading_dims + most_picked_dims;
      },
      [=](const Match& match) { return write_resizing(filter, taps, match); });
}

/// The statements that turn one of the grid's coordinates into a `place` in a dimension of `size`.
std::string placing(int64_t coordinate, int64_t dim, Outside outside, bool is_aligned) {
  std::string text =
      fmt::format(R"(
    size, point = x.size({}), grid[..., {}].unsqueeze(1).to(image.dtype)
    place = {})",
                  dim, coordinate,
                  is_aligned ? "(point + 1) / 2 * (size - 1)" : "((point + 1) * size - 1) / 2");
  if (outside == Outside::reflection) {
    text += fmt::format(R"(
    span = size - 1 + 2 * {0}
    phase = (place + {0}).abs().fmod(2 * span)
    place = torch.where(phase <= span, phase, 2 * span - phase) - {0})",
                        is_aligned ? "0." : "0.5");
  }
  if (outside != Outside::zeros)
    text += "\n    place = torch.where(place > 0, place.clamp_max(size - 1), 0.)";
  return text;
}

std::string write_grid_sampling(const Match& match) {
  const int64_t dims = match.layout("x").rank() - leading_dims;
  const bool is_linear =
      match["mode"]->constant()->as_int() == static_cast<int64_t>(Interpolation::linear);
  const auto outside = static_cast<Outside>(match["outside"]->constant()->as_int());
  std::string source =
      fmt::format(R"(
def forward(x, grid, mode: int, outside: int, aligned: bool):
    image = x.to({}){})",
                  dtype_code(widened(match.layout("x").dtype)), repeated(".unsqueeze(2)", dims));

  /// One corner of the cell around a point.
  struct Corner {
    std::string indices, weight = "1.", is_inside;
  };
  std::vector<Corner> corners(1);
  const std::vector<std::pair<std::string_view, std::string_view>> sides =
      is_linear ? decltype(sides){{"place.floor()", "1 - (place - place.floor())"},
                                  {"place.floor() + 1", "place - place.floor()"}}
                : decltype(sides){{"place.round()", "1."}};
  for (int64_t dim = 0, number = 0; dim < dims; ++dim) {
    source += placing(dims - 1 - dim, leading_dims + dim, outside,
                      match["aligned"]->constant()->as_bool());
    const std::vector<Corner> outer = std::exchange(corners, {});
    for (const auto& [sample, weight] : sides) {
      source += fmt::format(R"(
    sample, weight{0} = {1}, {2}
    at{0}, inside{0} = sample.long(), (sample >= 0) & (sample < size))",
                            number, sample, weight);
      for (const Corner& corner : outer) {
        corners.push_back(
            {fmt::format("{}, at{}", corner.indices, number),
             fmt::format("{} * weight{}", corner.weight, number),
             fmt::format("{}{}inside{}", corner.is_inside, dim > 0 ? " & " : "", number)});
      }
      ++number;
    }
  }
  std::vector<std::string> terms;
  terms.reserve(corners.size());
  for (const auto& [indices, weight, is_inside] : corners) {
    terms.push_back(fmt::format("torch.where({}, ops.relight.pick(image{}) * ({}), 0.)", is_inside,
                                indices, weight));
  }
  return fmt::format("{}\n    return ops.relight.compact(({}).to(x.dtype))", source,
                     fmt::join(terms, " + "));
}

Rewrite grid_sampling() {
  return written_rewrite(
      R"(graph(%x, %grid, %mode : int, %outside : int, %aligned : bool):
           %y = relight::sample_grid(%x, %grid, %mode, %outside, %aligned) return (%y))",
      [](const Match& match) {
        return match["mode"]->constant()->as_int() != static_cast<int64_t>(Interpolation::cubic) &&
               match["aligned"]->constant() != nullptr && typical_count(match["x"]) > 0;
      },
      write_grid_sampling);
}

}  // namespace

Rule expand_sampling() {
  static const Rule rule = rewriter({resizing("nearest", 1), resizing("nearest_exact", 1),
                                     resizing("linear", 2), resizing("cubic", 4), grid_sampling()});
  return rule;
}

}  // namespace relight
