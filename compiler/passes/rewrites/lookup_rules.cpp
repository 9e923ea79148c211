// Whatever takes a tensor of indices becomes a check of them, and then a gather or a scatter.

#include <algorithm>
#include <numeric>

#include "compiler/analysis/facts.h"
#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/rewrites/rewrite_rules.h"
#include "compiler/passes/rewrites/source_text.h"

namespace relight {
namespace {

bool is_index(const Var* var) {
  const SymLayout* layout = var->layout();
  return layout != nullptr && (layout->dtype == DType::int64 || layout->dtype == DType::int32);
}

bool picks_from_something(const Match& match, const Var* index) {
  return is_index(index) && match.layout("x").rank() > 0 && typical_count(match["x"]) > 0;
}

bool has_plain_index(const Match& match) { return picks_from_something(match, match["index"]); }

Rewrite gather(std::string pattern, std::string replacement,
               std::function<bool(const Match&)> condition) {
  return {.pattern = std::move(pattern),
          .replacement = std::move(replacement),
          .condition = std::move(condition),
          .keeps_failures = true};
}

/// Whether `sizes` is sure to broadcast to `whole`.
bool fits_into(const SymSizes& sizes, const SymSizes& whole) {
  return sizes.size() <= whole.size() &&
         std::equal(sizes.rbegin(), sizes.rend(), whole.rbegin(), [](const auto& a, const auto& b) {
           return identical(a, 1) || identical(a, b);
         });
}

/// The tensors of integers in `x[indices]`.
struct Subscript {
  /// Gives nothing unless all else is `None`, and they are sure to broadcast together.
  static std::optional<Subscript> of(const Match& match) {
    const auto items = known_items(match["indices"], match["y"]->node(), match.aliases());
    const SymLayout* source = match["x"]->layout();
    if (!items || source == nullptr || std::ssize(*items) > source->rank()) return std::nullopt;
    Subscript subscript;
    for (int64_t dim = 0; dim < std::ssize(*items); ++dim) {
      const Var* item = (*items)[dim];
      if (item->type->is(Type::Kind::none) || (item->constant() && item->constant()->is_none()))
        continue;
      if (!picks_from_something(match, item) || !subscript.add_sizes(sizes_of(item)))
        return std::nullopt;
      subscript.dims.push_back(dim);
    }
    // No index is wrong if another is empty, which checking each by itself would miss.
    const auto may_be_empty = [](const SymInt& size) { return !provably_at_most(1, size); };
    if (subscript.is_broadcast && std::ranges::any_of(subscript.sizes, may_be_empty)) {
      return std::nullopt;
    }
    return subscript.dims.empty() ? std::nullopt : std::optional(subscript);
  }

  bool add_sizes(const SymSizes& more) {
    is_broadcast = is_broadcast || (!dims.empty() && !identical(more, sizes));
    if (more.size() > sizes.size()) sizes.insert(sizes.begin(), more.size() - sizes.size(), 1);
    for (auto size = sizes.end() - std::ssize(more); const SymInt& other : more) {
      if (identical(*size, 1)) *size = other;
      ++size;
    }
    return fits_into(more, sizes);
  }

  /// The statements that check each index, and name it `index` and its dimension once it counts
  /// from the start.
  std::string checks() const {
    std::string text;
    for (const int64_t dim : dims) {
      text += fmt::format(R"(
    given{0}, size{0} = unchecked_cast(Tensor, indices[{0}]).long(), x.size({0})
    ops.relight.check_indices(given{0}, -size{0}, size{0})
    index{0} = torch.where(given{0} < 0, given{0} + size{0}, given{0}))",
                          dim);
    }
    return text;
  }

  std::vector<int64_t> dims;
  /// The sizes to which the indices broadcast.
  SymSizes sizes;
  /// Whether the indices differ in their sizes.
  bool is_broadcast = false;
};

/// The indices' dimensions take the place of those that they pick from if these are neighbours, and
/// otherwise come first.
int64_t position_of(const Subscript& subscript) {
  const std::vector<int64_t>& dims = subscript.dims;
  return dims.back() - dims.front() + 1 == std::ssize(dims) ? dims.front() : 0;
}

std::string picking(const Subscript& subscript, int64_t rank) {
  const std::vector<int64_t>& dims = subscript.dims;
  const int64_t position = position_of(subscript);
  std::vector<int64_t> order;
  for (int64_t dim = 0; dim < rank; ++dim) {
    if (std::ranges::count(dims, dim) == 0) order.push_back(dim);
  }
  const std::string widening = repeated(".unsqueeze(-1)", std::ssize(order) - position);
  order.insert(order.end(), dims.begin(), dims.end());
  std::string text =
      fmt::format("ops.relight.pick(x.permute({}){}", order,
                  repeated(fmt::format(".unsqueeze({})", position), std::ssize(subscript.sizes)));
  for (const int64_t dim : dims) text += fmt::format(", index{}{}", dim, widening);
  return text + ")";
}

Rewrite subscript(std::string_view ir_item, std::string_view item) {
  Rewrite rewrite = written_rewrite(
      fmt::format("graph(%x, %indices : {}[]): %y = aten::index(%x, %indices) return (%y)",
                  ir_item),
      [](const Match& match) {
        const std::optional<Subscript> indices = Subscript::of(match);
        return indices && indices->dims.size() <= most_picked_dims;
      },
      [item](const Match& match) {
        const Subscript indices = Subscript::of(match).value();
        return fmt::format("def forward(x, indices: List[{}]):{}\n    return {}", item,
                           indices.checks(), picking(indices, match.layout("x").rank()));
      });
  rewrite.takes_any_call = true;
  return rewrite;
}

bool writes_whole_slices(const Match& match) {
  const std::optional<Subscript> indices = Subscript::of(match);
  const SymLayout* values = match["values"]->layout();
  if (!indices || indices->dims.size() != 1 || indices->sizes.size() != 1 || values == nullptr ||
      match["accumulate"]->constant() == nullptr) {
    return false;
  }
  SymLayout slices = match.layout("x");
  const bool is_plain = values->dtype == slices.dtype && has_distinct_elements(slices) &&
                        widened(slices.dtype) == slices.dtype;
  slices.sizes[indices->dims.front()] = indices->sizes.front();
  return is_plain && fits_into(values->sizes, slices.sizes);
}

/// `x[..., index] = values` with one vector of indices.
Rewrite subscript_write(std::string_view ir_item, std::string_view item) {
  Rewrite rewrite = written_rewrite(
      fmt::format("graph(%x, %indices : {}[], %values, %accumulate : bool): "
                  "%y = aten::index_put_(%x, %indices, %values, %accumulate) return (%y)",
                  ir_item),
      writes_whole_slices, [item](const Match& match) {
        const Subscript indices = Subscript::of(match).value();
        return fmt::format(
            R"(
def forward(x, indices: List[{0}], values, accumulate: bool):{1}
    spread = ops.relight.slice_index(index{2}, x, {2})
    return x.{3}({2}, spread, values.expand_as(spread)))",
            item, indices.checks(), indices.dims.front(),
            match["accumulate"]->constant()->as_bool() ? "scatter_add_" : "scatter_");
      });
  rewrite.takes_any_call = true;
  return rewrite;
}

bool writes_on_gpu(const Match& match) {
  const std::optional<Subscript> indices = Subscript::of(match);
  const SymLayout* values = match["values"]->layout();
  if (match.target().is_cpu() || !indices || values == nullptr ||
      match["accumulate"]->constant() == nullptr)
    return false;
  const SymLayout& target = match.layout("x");
  SymSizes picked;
  for (int64_t dim = 0; dim < target.rank(); ++dim) {
    if (std::ranges::count(indices->dims, dim) == 0) picked.push_back(target.sizes[dim]);
  }
  picked.insert(picked.begin() + position_of(*indices), indices->sizes.begin(),
                indices->sizes.end());
  return (values->dtype == target.dtype || values->rank() == 0) && has_distinct_elements(target) &&
         fits_into(values->sizes, picked);
}

/// Any other `x[indices] = values` is a scatter of the rows of a table, which `x` is copied to and
/// from unless it is one already.
std::string write_table_scatter(std::string_view item, const Match& match) {
  const Subscript indices = Subscript::of(match).value();
  std::vector<int64_t> order = indices.dims;
  for (int64_t dim = 0; dim < match.layout("x").rank(); ++dim) {
    if (std::ranges::count(indices.dims, dim) == 0) order.push_back(dim);
  }
  std::string rows = "0";
  std::string row_count = "1";
  for (const int64_t dim : indices.dims) {
    rows = fmt::format("({0}) * size{1} + index{1}", rows, dim);
    row_count += fmt::format(" * size{}", dim);
  }
  const int64_t position = position_of(indices);
  std::vector<int64_t> rows_first(order.size() - indices.dims.size() + indices.sizes.size());
  std::iota(rows_first.begin(), rows_first.end(), 0);
  std::rotate(rows_first.begin(), rows_first.begin() + position,
              rows_first.begin() + position + std::ssize(indices.sizes));
  return fmt::format(R"(
def forward(x, indices: List[{0}], values, accumulate: bool):{1}
    moved, rows = x.permute({2}), {3}
    rest = moved.size()[{4}:]
    table = moved.contiguous().view({5}, -1)
    spread = rows.reshape(rows.numel(), 1).expand(-1, table.size(1))
    given = values.to(x.dtype).expand(rest[:{6}] + rows.size() + rest[{6}:]).permute(annotate(List[int], {7}))
    given, whole = given.reshape(spread.size()), table.view(moved.size())
    table.{8}(0, spread, given)
    if not moved.is_contiguous():
        moved.copy_(whole)
    return x)",
                     item, indices.checks(), order, rows, indices.dims.size(), row_count, position,
                     rows_first,
                     match["accumulate"]->constant()->as_bool() ? "scatter_add_" : "scatter_");
}

Rewrite table_scatter(std::string_view ir_item, std::string_view item) {
  Rewrite rewrite = subscript_write(ir_item, item);
  rewrite.condition = writes_on_gpu;
  rewrite.write_replacement = [item](const Match& match) {
    return write_table_scatter(item, match);
  };
  return rewrite;
}

/// `x[mask] = number` needs no positions, for which a GPU's host would have to wait.
Rewrite fill_through_mask() {
  return {
      .pattern =
          "graph(%x, %indices : Tensor?[], %values): %y = aten::index_put_(%x, %indices, %values, "
          "False) return (%y)",
      .replacement = R"(
def forward(x, indices: List[Optional[Tensor]], values):
    mask = unchecked_cast(Tensor, indices[0])
    return x.copy_(torch.where(mask.view(mask.size() + [1] * (x.dim() - mask.dim())), values.to(x.dtype), x)))",
      .condition =
          [](const Match& match) {
            const auto items = known_items(match["indices"], match["y"]->node(), match.aliases());
            const SymLayout* mask =
                items && items->size() == 1 ? items->front()->layout() : nullptr;
            const SymLayout* target = match["x"]->layout();
            const SymLayout* values = match["values"]->layout();
            return !match.target().is_cpu() && mask != nullptr && target != nullptr &&
                   values != nullptr && mask->dtype == DType::boolean && values->rank() == 0 &&
                   mask->rank() <= target->rank() && has_distinct_elements(*target) &&
                   identical(mask->sizes,
                             SymSizes(target->sizes.begin(), target->sizes.begin() + mask->rank()));
          },
      .takes_any_call = true};
}

/// The scatter's kernel looks the rows up itself.
Rewrite bag_sums() {
  return gather(R"(graph(%x, %index, %bags, %count : int, %scales : Tensor?):
                     %y = relight::bag_sums(%x, %index, %bags, %count, %scales) return (%y))",
                R"(
def forward(x, index, bags, count: int, scales: Optional[Tensor]):
    rows = x.index_select(0, index)
    if scales is not None:
        rows = rows * scales.unsqueeze(1)
    sums = x.new_zeros([count, x.size(1)])
    sums.index_add_(0, bags, rows)
    return sums)",
                [](const Match& match) {
                  const SymLayout& table = match.layout("x");
                  return table.rank() == 2 && widened(table.dtype) == table.dtype &&
                         match.layout("index").rank() == 1 && has_plain_index(match);
                });
}

}  // namespace

Rule expand_gathers() {
  static const Rule rule = rewriter({
      gather(R"(graph(%x, %index, %padding : int, %scale : bool, %sparse : bool):
                  %y = aten::embedding(%x, %index, %padding, %scale, %sparse) return (%y))",
             R"(
def forward(x, index, padding: int, scale: bool, sparse: bool):
    ops.relight.check_indices(index, 0, x.size(0))
    return ops.relight.pick(x.t(), index.unsqueeze(-1)))",
             has_plain_index),
      gather("graph(%x, %dim : int, %index): %y = aten::index_select(%x, %dim, %index) return (%y)",
             R"(
def forward(x, dim: int, index):
    at = dim % x.dim()
    ops.relight.check_indices(index, 0, x.size(at))
    column = index.view([index.numel()] + [1] * (x.dim() - 1 - at))
    return ops.relight.pick(x.unsqueeze(-1).transpose(at, -1), column))",
             has_plain_index),
      gather(R"(graph(%x, %dim : int, %index, %sparse : bool):
                  %y = aten::gather(%x, %dim, %index, %sparse) return (%y))",
             R"(
def forward(x, dim: int, index, sparse: bool):
    at = dim % x.dim()
    ops.relight.check_indices(index, 0, x.size(at))
    return ops.relight.pick(x.unsqueeze(-1).transpose(at, -1), index))",
             [](const Match& match) {
               if (!has_plain_index(match) ||
                   match.layout("index").rank() != match.layout("x").rank())
                 return false;
               SymSizes sizes = match.layout("x").sizes;
               const int64_t dim = wrap_dim(match["dim"]->constant()->as_int(), std::ssize(sizes));
               sizes[dim] = match.layout("index").sizes[dim];
               return identical(sizes, match.layout("index").sizes);
             }),
      subscript("Tensor?", "Optional[Tensor]"),
      subscript("Tensor", "Tensor"),
      subscript_write("Tensor?", "Optional[Tensor]"),
      subscript_write("Tensor", "Tensor"),
      table_scatter("Tensor?", "Optional[Tensor]"),
      table_scatter("Tensor", "Tensor"),
      fill_through_mask(),
      bag_sums(),
  });
  return rule;
}

}  // namespace relight
