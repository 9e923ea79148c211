#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/product_lowering.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/rewriter.h"
#include "compiler/passes/rewrites/source_text.h"
#include "runtime/ops/layers/window.h"

namespace relight {
namespace {

/// A convolution whose windows need more bytes reads them in place.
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

bool has_constant_settings(const Match& match) {
  const auto is_constant = [&](const char* name) { return match.integers(name).has_value(); };
  return is_floating(match.layout("y").dtype) && typical_count(match["x"]) > 0 &&
         typical_count(match["y"]) > 0 && match["groups"]->constant() != nullptr &&
         std::ranges::all_of(std::array{"stride", "padding", "dilation"}, is_constant);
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
            return match.layout("w").rank() == 2 + rank && has_constant_settings(match) &&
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

/// Each input pixel is multiplied with all taps, and each result then sums the products that fall
/// on it. This serves the sizes and the settings that do not split into plain convolutions.
std::string write_transposed_convolution(const Match& match) {
  const int64_t rank = match.layout("w").rank() - leading_dims;
  const Window window(match.integers("stride").value(), match.integers("padding").value(),
                      match.integers("dilation").value(), rank);
  std::string source = fmt::format(R"(
def forward(x, w, b: Optional[Tensor], stride: List[int], padding: List[int], dilation: List[int],
            extra: List[int], groups: int):
    filters = w.to({0}).reshape(groups, w.size(0) // groups, -1).transpose(1, 2)
    products = torch.matmul(filters, x.to({0}).reshape(x.size(0), groups, filters.size(2), -1))
    products = products.view([x.size(0), groups * w.size(1)] + {1} + w.size()[2:] + x.size()[2:]))",
                                   dtype_code(widened(match.layout("y").dtype)), Sizes(rank, 1));
  std::vector<std::string> origins, conditions;
  std::vector<int64_t> taps;
  for (int64_t dim = 0; dim < rank; ++dim) {
    source += fmt::format(
        R"(
    reach = (w.size({1}) - 1) * {4} + 1
    count = (x.size({1}) - 1) * {2} - 2 * {3} + reach + extra[{0} % len(extra)]
    distance = {5} + {3} - {6} * {4}
    origin{0} = distance // {2}
    meets{0} = (distance >= 0) & (origin{0} * {2} == distance) & (origin{0} < x.size({1})))",
        dim, leading_dims + dim, window.stride[dim], window.padding[dim], window.dilation[dim],
        lying_along("ops.relight.positions(count)", dim, 2 * rank),
        lying_along(fmt::format("ops.relight.positions(w.size({}))", leading_dims + dim),
                    rank + dim, 2 * rank));
    origins.push_back(fmt::format("origin{}", dim));
    conditions.push_back(fmt::format("meets{}", dim));
    taps.push_back(-1 - dim);
  }
  return source + fmt::format(R"(
    y = torch.where({}, ops.relight.pick(products, {}), 0.).sum({})
    if b is not None:
        y = y + b.view([-1] + {})
    return ops.relight.compact(y.to(x.dtype)))",
                              fmt::join(conditions, " & "), fmt::join(origins, ", "), taps,
                              Sizes(rank, 1));
}

Rewrite transposed_convolution() {
  return written_rewrite(
      R"(graph(%x, %w, %b : Tensor?, %stride : int[], %padding : int[], %dilation : int[],
               %extra : int[], %groups : int):
           %y = relight::transposed_convolution(%x, %w, %b, %stride, %padding, %dilation, %extra, %groups)
           return (%y))",
      has_constant_settings, write_transposed_convolution);
}

/// cuBLAS has no product of integers.
Rewrite integer_product(std::string_view name) {
  return {fmt::format("graph(%x, %w): %y = aten::{}(%x, %w) return (%y)", name), R"(
def forward(x, w):
    return ops.relight.compact((x.unsqueeze(-1) * w.unsqueeze(-3)).sum(-2).to(x.dtype)))",
          [](const Match& match) {
            return category(match.layout("y").dtype) == Category::integer &&
                   match.layout("x").rank() >= 2 && match.layout("w").rank() >= 2;
          }};
}

/// Its users then read the padded tensor without a copy, and a copy is one kernel.
Rewrite padding_in_place() {
  constexpr size_t most_margins = 6;
  return written_rewrite(
      "graph(%x, %pad : int[], %value : Scalar): %y = relight::constant_pad(%x, %pad, %value) "
      "return (%y)",
      [](const Match& match) {
        const std::optional<Sizes> pads = match.integers("pad");
        const auto has_elements = [](const SymInt& size) { return provably_at_most(1, size); };
        return pads && pads->size() <= most_margins && match["value"]->constant() != nullptr &&
               std::ranges::all_of(*pads, [](int64_t amount) { return amount >= 0; }) &&
               std::ranges::all_of(match.layout("x").sizes, has_elements);
      },
      [](const Match& match) {
        Sizes pads = match.integers("pad").value();
        pads.resize(most_margins, 0);
        return fmt::format(
            "def forward(x, pad: List[int], value: number): return ops.relight.with_margins(x, "
            "value, {})",
            fmt::join(pads, ", "));
      });
}

/// Marks the start of each bag, and counts the marks so far.
Rewrite bag_numbers() {
  return {
      .pattern =
          "graph(%starts, %length : int): %y = relight::bag_numbers(%starts, %length) return (%y)",
      .replacement = R"(
def forward(starts, length: int):
    bags = ops.relight.positions(starts.size(0))
    falls = torch.where(bags == 0, starts != 0, starts < ops.relight.pick(starts, bags - 1))
    ops.relight.check_indices(
        (falls | (starts > length)).long(), 0, 1,
        "embedding_bag(): the offsets must rise from 0 to at most the number of indices")
    marks = bags.new_zeros([length + 1])
    marks.scatter_add_(0, starts.long().clamp_min(0).clamp_max(length), torch.ones_like(bags))
    return marks[:length].cumsum(0) - 1)",
      .condition =
          [](const Match& match) {
            const SymLayout& starts = match.layout("starts");
            return starts.rank() == 1 && provably_at_most(1, starts.sizes.front());
          },
      .keeps_failures = true};
}

}  // namespace

Rule lower_for_gpu() {
  static const Rule rule = rewriter(
      {convolution(1), convolution(2), convolution(3), convolution_in_place(has_constant_settings),
       transposed_convolution(), separate_bias(), integer_product("mm"), integer_product("bmm"),
       integer_product("matmul"), padding_in_place(), bag_numbers()});
  return rule;
}

}  // namespace relight
