// Ranges, and copies whose elements move by a rule. Kernels compute both from a point's own index.
//
// Along the last dimension, a lookup would fetch each element by itself. So what moves whole runs
// there is a concatenation of slices instead.

#include <algorithm>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/source_text.h"

namespace relight {
namespace {

using Indices = std::map<int64_t, std::string>;

std::string positions_along(int64_t dim, int64_t extra = 0) {
  return fmt::format("ops.relight.positions(x.size({}) + {})", dim, extra);
}

/// A gather's result is contiguous, and it cannot pick from nothing.
bool suits_a_gather(const Match& match, size_t picked_dims) {
  const std::optional<DimOrder> order = dense_order(match.layout("y"));
  return order && std::ranges::is_sorted(*order) && match.layout("x").rank() > 0 &&
         typical_count(match["x"]) > 0 && picked_dims <= most_picked_dims;
}

Rewrite range() {
  const auto is_integer = [](const Match& match, const char* name) {
    return match[name]->type->is(Type::Kind::integer);
  };
  return written_rewrite(
      R"(graph(%start : Scalar, %end : Scalar, %step : Scalar, %dtype : int?, %layout : int?,
               %device : Device?, %pin : bool?):
           %y = aten::arange(%start, %end, %step, %dtype, %layout, %device, %pin) return (%y))",
      [=](const Match& match) {
        return is_integer(match, "start") && is_integer(match, "end") &&
               is_integer(match, "step") && match["step"]->constant() != nullptr;
      },
      [](const Match& match) {
        const int64_t step = match["step"]->constant()->as_int();
        return fmt::format(R"(
def forward(start: int, end: int, step: int, dtype: Optional[int], layout: Optional[int],
            device: Optional[Device], pin: Optional[bool]):
    positions = ops.relight.positions((end - start + step - {}) // step)
    return ops.relight.convert(positions * step + start, {}))",
                           step > 0 ? 1 : -1, dtype_code(match.layout("y").dtype));
      });
}

Rewrite flip() {
  return written_rewrite(
      "graph(%x, %dims : int[]): %y = aten::flip(%x, %dims) return (%y)",
      [](const Match& match) {
        const std::optional<Sizes> dims = match.integers("dims");
        return dims && suits_a_gather(match, dims->size());
      },
      [](const Match& match) {
        const int64_t rank = match.layout("x").rank();
        Indices indices;
        for (const Sizes dims = match.integers("dims").value(); const int64_t dim : dims) {
          indices[wrap_dim(dim, rank)] =
              fmt::format("x.size({}) - 1 - {}", dim, positions_along(dim));
        }
        return "def forward(x, dims: List[int]): return " + picked_along("x", rank, indices);
      });
}

std::string write_roll(const Match& match) {
  const int64_t rank = match.layout("x").rank();
  std::map<int64_t, std::string> shifts;
  const Sizes dims = match.integers("dims").value();
  for (size_t number = 0; number < dims.size(); ++number) {
    const int64_t dim = wrap_dim(dims[number], rank);
    shifts[dim] += fmt::format(" - shifts[{}] % x.size({})", number, dim);
  }

  std::string source = "def forward(x, shifts: List[int], dims: List[int]):";
  Indices indices;
  for (const auto& [dim, back] : shifts) {
    source += fmt::format("\n    first{0} = (0{1}) % x.size({0})", dim, back);
    if (dim == rank - 1 && match.integers("shifts") &&
        match.layout("x").sizes.back().is_constant()) {
      source += fmt::format("\n    x = torch.cat([x[..., first{0}:], x[..., :first{0}]], -1)", dim);
    } else {
      source += fmt::format("\n    at{0} = {1} + first{0}", dim, positions_along(dim));
      indices[dim] =
          fmt::format("torch.where(at{0} < x.size({0}), at{0}, at{0} - x.size({0}))", dim);
    }
  }
  return source + "\n    return " + picked_along("x", rank, indices);
}

Rewrite roll() {
  return written_rewrite(
      "graph(%x, %shifts : int[], %dims : int[]): %y = relight::roll(%x, %shifts, %dims) return "
      "(%y)",
      [](const Match& match) {
        const std::optional<Sizes> dims = match.integers("dims");
        return dims && suits_a_gather(match, dims->size());
      },
      write_roll);
}

/// One way to pad with a tensor's own elements, as expressions.
struct Border {
  std::string_view name;
  /// Where the element for position `{0}` of a dimension of size `{1}` comes from.
  std::string_view origin;
  /// The `{0}` elements that come before the last dimension, and those that come after it.
  std::string_view before;
  std::string_view after;
};

std::string write_padding(const Border& border, const Match& match) {
  const Sizes pads = match.integers("pad").value();
  const int64_t rank = match.layout("x").rank();
  std::string source = "def forward(x, pad: List[int]):";
  Indices indices;
  for (int64_t pair = 0; pair < std::ssize(pads) / 2; ++pair) {
    const int64_t dim = rank - 1 - pair;
    const int64_t before = pads[2 * pair];
    const int64_t after = pads[2 * pair + 1];
    if (before == 0 && after == 0) continue;
    if (pair == 0 && before >= 0 && after >= 0) {
      source +=
          fmt::format("\n    x = torch.cat([{}x{}], -1)",
                      before > 0 ? fmt::format(fmt::runtime(border.before), before) + ", " : "",
                      after > 0 ? ", " + fmt::format(fmt::runtime(border.after), after) : "");
      continue;
    }
    source +=
        fmt::format("\n    at{} = {} - {}", dim, positions_along(dim, before + after), before);
    indices[dim] = fmt::format(fmt::runtime(border.origin), fmt::format("at{}", dim),
                               fmt::format("x.size({})", dim));
  }
  return source + "\n    return " + picked_along("x", rank, indices);
}

Rewrite padding(Border border) {
  return written_rewrite(
      fmt::format("graph(%x, %pad : int[]): %y = relight::{}_pad(%x, %pad) return (%y)",
                  border.name),
      [](const Match& match) {
        const std::optional<Sizes> pads = match.integers("pad");
        return pads && suits_a_gather(match, pads->size() / 2);
      },
      [border](const Match& match) { return write_padding(border, match); });
}

}  // namespace

Rule expand_rearrangements() {
  static const Rule rule = rewriter({
      range(),
      flip(),
      roll(),
      padding({"reflection", "{1} - 1 - ({1} - 1 - {0}.abs()).abs()",
               "x.narrow(-1, 1, {0}).flip([-1])",
               "x.narrow(-1, x.size(-1) - 1 - {0}, {0}).flip([-1])"}),
      // A gather keeps its indices within bounds.
      padding({"replication", "{0}", "x.narrow(-1, 0, 1).expand(x.size()[:-1] + [{0}])",
               "x.narrow(-1, x.size(-1) - 1, 1).expand(x.size()[:-1] + [{0}])"}),
      padding({"circular",
               "torch.where({0} < 0, {0} + {1}, torch.where({0} < {1}, {0}, {0} - {1}))",
               "x.narrow(-1, x.size(-1) - {0}, {0})", "x.narrow(-1, 0, {0})"}),
  });
  return rule;
}

}  // namespace relight
