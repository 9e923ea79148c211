#include "compiler/kernel/strips.h"

#include <algorithm>

#include "runtime/shape/dims.h"

namespace relight {
namespace {

/// The room for a strip's buffers, which share the second cache with its operands.
constexpr int64_t strip_bytes = 256 << 10;
/// This many strips are enough for several cores to share.
constexpr int64_t fewest_strips = 8;
/// A product with fewer rows than this would read its other operand too often. Most tiles divide
/// this number.
constexpr int64_t fewest_product_rows = 24;

bool is_handed_on(const SymAccess& access) {
  return access.kind == SlotSource::Kind::strip_address;
}

bool is_chained(const SymKernel& kernel) {
  return std::ranges::any_of(kernel.stores, is_handed_on) ||
         std::ranges::any_of(kernel.loads, is_handed_on);
}

/// Makes two axes of one, and returns the new, outer one.
size_t split(SymKernel& kernel, size_t axis, const SymInt& outer_extent,
             const SymInt& inner_extent) {
  const size_t outer = kernel.add_axis(outer_extent);
  kernel.extents[axis] = inner_extent;
  kernel.parallel.insert(std::ranges::find(kernel.parallel, axis), outer);
  for (SymAccess* access : kernel.accesses())
    access->position.set_step(outer, access->position.step(axis) * inner_extent);
  return outer;
}

/// One dimension along which the values that a chain hands on are cut.
struct Level {
  SymInt extent;
  /// The axis that runs along this dimension in each kernel.
  Axes axes;
  /// The elements of each value that belong to one index.
  SymSizes lengths;
};

class Cutter {
 public:
  Cutter(std::vector<SymKernel> kernels, std::span<Var* const> values, const GroupPlan& plan)
      : kernels_(std::move(kernels)), values_(values), plan_(plan) {}

  std::optional<StripKernels> cut() && {
    // Only what is handed on is known to be read in the strip that wrote it, and scratch is not.
    for (const SymKernel& kernel : kernels_) {
      if (std::ranges::count(kernel.stores, SlotSource::Kind::scratch_address, &SymAccess::kind) >
          0)
        return std::nullopt;
    }
    while (levels_.empty() || needs_finer_strips()) {
      std::optional<Level> level = next_level();
      if (!level) break;
      levels_.push_back(std::move(*level));
    }
    if (levels_.empty()) return std::nullopt;
    Strips strips = restrict_kernels();
    return StripKernels{std::move(strips), std::move(kernels_)};
  }

 private:
  std::optional<Level> next_level() {
    Level level = {.lengths = SymSizes(values_.size())};
    for (size_t index = 0; index < kernels_.size(); ++index) {
      const Axes& parallel = kernels_[index].parallel;
      const auto axis =
          std::ranges::find_if(parallel, [&](size_t each) { return is_outermost(index, each); });
      if (axis == parallel.end()) return std::nullopt;
      level.axes.push_back(*axis);
      const SymInt& extent = kernels_[index].extents[*axis];
      if (index == 0 || extent.hint() < level.extent.hint()) level.extent = extent;
    }
    // One kernel may take batches and heads as one axis, and another as two.
    for (size_t index = 0; SymKernel & kernel : kernels_) {
      size_t& axis = level.axes[index++];
      const auto [inner, rest] = kernel.extents[axis].split_multiples(level.extent);
      if (!identical(rest, 0)) return std::nullopt;
      if (!identical(inner, 1)) axis = split(kernel, axis, level.extent, inner);
      for (const SymAccess* access : kernel.accesses()) {
        if (is_handed_on(*access)) level.lengths[access->index] = access->position.step(axis);
      }
    }
    return level;
  }

  /// Whether the axis spans all that is left of the values. The other axes then stay within one
  /// index of it, or else an access would leave its value at the last.
  bool is_outermost(size_t index, size_t axis) {
    SymKernel& kernel = kernels_[index];
    const auto is_cut = [&](const Level& outer) { return outer.axes[index] == axis; };
    if (kernel.columns == axis || std::ranges::any_of(levels_, is_cut)) return false;
    return std::ranges::all_of(kernel.accesses(), [&](const SymAccess* access) {
      if (!is_handed_on(*access)) {
        return !access->position.varies_along(axis) ||
               kernel.packable_constant(*access, plan_.inputs) == nullptr;
      }
      const SymInt whole = levels_.empty() ? element_count(sizes_of(values_[access->index]))
                                           : levels_.back().lengths[access->index];
      return !access->lookup &&
             identical(access->position.step(axis) * kernel.extents[axis], whole);
    });
  }

  SymInt row_bytes() const {
    SymInt bytes = 0;
    for (size_t index = 0; const Var* value : values_)
      bytes += levels_.back().lengths[index++] * item_size(value->layout()->dtype);
    return bytes;
  }

  int64_t typical_strips(size_t levels) const {
    int64_t count = 1;
    for (const Level& level : std::span(levels_).first(levels)) count *= level.extent.hint();
    return count;
  }

  bool needs_finer_strips() const {
    return !row_bytes().is_constant() || row_bytes().hint() > strip_bytes ||
           typical_strips(levels_.size()) < fewest_strips;
  }

  /// The rows of a strip that give the products that read the values enough rows of their own.
  int64_t fewest_rows() const {
    int64_t fewest = 1;
    for (size_t index = 0; const SymKernel& kernel : kernels_) {
      for (const SymAccess& load : kernel.loads) {
        if (!is_handed_on(load) || !load.loop) continue;
        int64_t rows = 1;
        for (const size_t axis : kernel.parallel) {
          const auto is_cut = [&](const Level& level) { return level.axes[index] == axis; };
          if (load.position.varies_along(axis) && std::ranges::none_of(levels_, is_cut))
            rows *= std::max<int64_t>(kernel.extents[axis].hint(), 1);
        }
        fewest = std::max(fewest, ceil_div(fewest_product_rows, rows));
      }
      ++index;
    }
    return fewest;
  }

  SymInt most_rows() const {
    const SymInt& extent = levels_.back().extent;
    const int64_t fewest = fewest_rows();
    SymInt fitting = (floor_div(strip_bytes, row_bytes() * fewest + 1) + 1) * fewest;
    if (!fitting.is_constant() || !extent.is_constant()) return fitting;

    const int64_t outer = std::max<int64_t>(typical_strips(levels_.size() - 1), 1);
    const int64_t shared = ceil_div(extent.hint(), ceil_div(fewest_strips, outer));
    const int64_t most = std::min(fitting.hint(), std::max(shared, fewest));
    for (int64_t rows = most; rows > most / 2; --rows) {
      if (extent.hint() % rows == 0) return rows;
    }
    return most;
  }

  Strips restrict_kernels() {
    SymbolTable& symbols = *values_.front()->node()->graph().symbols();
    const Level& last = levels_.back();
    Strips strips = {.rows = last.extent,
                     .most_rows = most_rows(),
                     .first_symbol = static_cast<uint32_t>(symbols.size())};
    for (size_t index = 0; const Var* value : values_)
      strips.row_lengths.emplace_back(value->layout()->dtype, last.lengths[index++]);

    for (const Level& level : levels_) {
      const SymInt first(symbols.add(0, {.min = 0}));
      if (&level != &last) strips.extents.push_back(level.extent);
      restrict_axis(level, first, &level != &last ? 1 : rows_of_a_strip(strips, symbols));
    }
    return strips;
  }

  static SymInt rows_of_a_strip(const Strips& strips, SymbolTable& symbols) {
    const int64_t typical = std::min(strips.rows.hint(), strips.most_rows.hint());
    const SymInt rows(symbols.add(typical, {.min = 1}));
    const bool are_equal = strips.rows.is_constant() && strips.most_rows.is_constant() &&
                           floor_mod(strips.rows.hint(), typical) == 0;
    return are_equal ? typical : rows;
  }

  void restrict_axis(const Level& level, const SymInt& first, const SymInt& extent) {
    for (size_t index = 0; SymKernel & kernel : kernels_) {
      const size_t axis = level.axes[index++];
      for (SymAccess* access : kernel.accesses()) {
        if (!is_handed_on(*access)) access->position.start += access->position.step(axis) * first;
      }
      kernel.extents[axis] = extent;
      if (identical(extent, 1)) kernel.parallel.erase(std::ranges::find(kernel.parallel, axis));
    }
  }

  std::vector<SymKernel> kernels_;
  std::span<Var* const> values_;
  const GroupPlan& plan_;
  std::vector<Level> levels_;
};

}  // namespace

std::optional<StripKernels> cut_into_strips(std::vector<SymKernel>& kernels,
                                            std::span<Var* const> handed_on, GroupPlan& plan) {
  std::vector<SymKernel> chained;
  std::ranges::copy_if(kernels, std::back_inserter(chained), is_chained);
  if (chained.empty()) return std::nullopt;
  if (std::optional<StripKernels> cut = Cutter(std::move(chained), handed_on, plan).cut()) {
    std::erase_if(kernels, is_chained);
    return cut;
  }
  for (SymKernel& kernel : kernels) {
    for (SymAccess* access : kernel.accesses()) {
      if (!is_handed_on(*access)) continue;
      access->kind = SlotSource::Kind::scratch_address;
      access->index += plan.scratch.size();
    }
  }
  for (const Var* value : handed_on) plan.scratch.push_back(*value->layout());
  return std::nullopt;
}

}  // namespace relight
