#include "compiler/kernel/plan.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/analysis/code_size.h"
#include "compiler/kernel/schedule.h"
#include "compiler/kernel/strips.h"
#include "compiler/kernel/tiling.h"
#include "compiler/kernel/tracer.h"
#include "runtime/operator/block_map.h"

namespace relight {
namespace {

/// Unrolling makes at most this many copies of one piece.
constexpr int64_t most_copies = 16;

using Pieces = std::vector<Piece>;

Piece whole(Var* value, SlotSource::Kind kind, uint32_t index, SymLayout place) {
  SymSizes extents = sizes_of(value);
  return {value,           SymSizes(extents.size(), 0), extents, varying_dims(extents), kind, index,
          std::move(place)};
}

/// Cuts each piece along `dim` at those of the positions that lie inside it.
Pieces cut(const Pieces& pieces, size_t dim, const std::set<int64_t>& positions) {
  Pieces parts;
  for (const Piece& piece : pieces) {
    const int64_t end = piece.starts[dim].hint() + piece.extents[dim].hint();
    for (int64_t start = piece.starts[dim].hint(); start < end;) {
      const auto next = positions.upper_bound(start);
      const int64_t stop = next == positions.end() ? end : std::min(*next, end);
      Piece& part = parts.emplace_back(piece);
      part.starts[dim] = start;
      part.extents[dim] = stop - start;
      start = stop;
      part.parallel &= varying_dims(part.extents);
    }
  }
  return parts;
}

/// One piece for each index along `dim`, which has a constant extent.
Pieces unroll(const Piece& piece, size_t dim) {
  Pieces copies(piece.extents[dim].hint(), piece);
  for (int64_t index = 0; Piece & copy : copies) {
    copy.starts[dim] += piece.step(dim) * index++;
    copy.extents[dim] = 1;
    copy.parallel &= varying_dims(copy.extents);
  }
  return copies;
}

template <class DimFor>
Pieces unroll_each(const Pieces& pieces, const DimFor& dim_for) {
  Pieces copies;
  for (const Piece& piece : pieces)
    std::ranges::move(unroll(piece, dim_for(piece)), std::back_inserter(copies));
  return copies;
}

/// One piece for each element of a block.
Pieces by_blocks(Piece piece, int64_t block) {
  const size_t rank = piece.extents.size();
  piece.block = block;
  for (const size_t dim : {rank - 2, rank - 1})
    piece.extents[dim] = floor_div(piece.extents[dim], block);
  piece.parallel = varying_dims(piece.extents);
  Pieces copies(block * block, piece);
  for (int64_t index = 0; index < block * block; ++index) {
    copies[index].starts[rank - 2] = index / block;
    copies[index].starts[rank - 1] = index % block;
  }
  return copies;
}

size_t nth_dim(Dims dims, size_t count) {
  for (; count > 0; --count) dims &= dims - 1;
  return std::countr_zero(dims);
}

/// Divides the results of one group, or of one stage of a chain, among kernels.
class Planner {
 public:
  Planner(const Node* group, std::span<Var* const> handed_on, Device device, GroupPlan& plan)
      : group_(group),
        members_(group->block()),
        handed_on_(handed_on),
        device_(device),
        plan_(plan) {
    int64_t size = 1;
    for (const Node* member : members_->nodes()) size += code_size(member);
    most_row_copies_ = std::min(most_copies, largest_unrolled / size);
  }

  /// The results go to the buffers of this kind, from the one numbered `first` on.
  std::vector<SymKernel> trace(SlotSource::Kind kind, uint32_t first) && {
    for (size_t index = 0; Var * result : members_->results()) {
      add_result(result, kind, first + index, *group_->output(index)->layout());
      ++index;
    }
    add_writes();
    // Pieces with rows go first, so that the others can join their kernels.
    const auto has_rows = [&](const Piece& piece) { return rows_.rows(piece.value).has_value(); };
    std::stable_partition(pieces_.begin(), pieces_.end(), has_rows);
    for (const Piece& piece : pieces_) {
      if (const std::vector<const Node*>& cores = cores_of(piece); !cores.empty()) {
        const BlockMap* map = cores.front()->op()->block_map.get();
        for (const Piece& each : map != nullptr ? by_blocks(piece, map->block) : Pieces{piece})
          kernel_for(each).push_back(each);
      } else if (has_rows(piece)) {
        for (const Piece& row_piece : by_rows(piece)) kernel_for(row_piece).push_back(row_piece);
      } else if (!join_rows(piece)) {
        kernel_for(piece).push_back(piece);
      }
    }
    for (Pieces& pieces : kernels_) traced_.push_back(trace_unrolled(std::move(pieces)));
    return std::move(traced_);
  }

 private:
  bool is_member(const Var* var) const { return var->node()->parent() == members_; }

  const std::vector<const Node*>& cores_of(const Piece& piece) { return cores_of(piece.value); }

  const std::vector<const Node*>& cores_of(const Var* var) {
    const auto [known, is_new] = cores_.try_emplace(var);
    std::vector<const Node*>& cores = known->second;
    if (!is_new || !is_member(var)) return cores;
    if (is_core(var->node())) return cores = {var->node()};
    for (const Var* input : var->node()->inputs()) {
      for (const Node* core : cores_of(input)) {
        if (std::ranges::count(cores, core) == 0) cores.push_back(core);
      }
    }
    return cores;
  }

  void add_result(Var* result, SlotSource::Kind kind, uint32_t index, const SymLayout& layout) {
    const Node* node = result->node();
    if (is_ordered(node)) return add_ordered(node, kind, index, layout);
    if (!is_placing(node)) return add_piece(whole(result, kind, index, layout));
    const std::vector<SymLayout> places = places_in(layout, node).value();
    const bool pads = node->has_form(Form::padding);
    for (size_t part = 0; part < places.size(); ++part) {
      if (!pads || part == 0) {
        add_piece(whole(operands_of(node)[part], kind, index, places[part]));
      } else if (!identical(element_count(places[part].sizes), 0)) {
        traced_.push_back(fill_kernel(kind, index, places[part], *node->input(2)->constant()));
      }
    }
  }

  void add_ordered(const Node* node, SlotSource::Kind kind, uint32_t index,
                   const SymLayout& place) {
    Piece piece = whole(points_of(node), kind, index, place);
    if (identical(element_count(piece.extents), 0)) return;
    piece.value = node->output();
    piece.parallel &= ~(Dims{1} << ordered_dim(node).value());
    traced_.push_back(trace_kernel(members_, {&piece, 1}, plan_.inputs, handed_on_));
  }

  /// Cuts the piece so that each part reads one part of every concatenation.
  void add_piece(const Piece& piece) {
    if (identical(element_count(piece.extents), 0)) return;
    Pieces parts = {piece};
    std::vector<const Var*> reached = {piece.value};
    for (size_t next = 0; next < reached.size(); ++next) {
      const Node* node = reached[next]->node();
      if (!is_member(reached[next])) continue;
      if (node->has_form(Form::concatenation)) {
        parts = cut(parts, joined_dim(node).value(), part_ends(node));
      } else if (node->has_form(Form::pointwise)) {
        std::ranges::copy_if(node->inputs(), std::back_inserter(reached), [&](const Var* input) {
          return std::ranges::count(reached, input) == 0;
        });
      }
    }
    std::ranges::move(parts, std::back_inserter(pieces_));
  }

  /// Only the last write to a tensor is stored, and nothing else that the group touches may overlap
  /// it.
  void add_writes() {
    std::vector<Var*> targets;
    const std::vector<Node*> nodes = members_->nodes();
    for (const Node* node : nodes | std::views::reverse) {
      if (!writes_in_place(node) || !add_distinct(targets, node->input(0))) continue;
      const Footprint target = footprint_of(targets.back());
      plan_.written.push_back(target.input);
      if (!has_distinct_elements(target.layout)) plan_.distinct.push_back(target);
      add_result(node->output(), SlotSource::Kind::input_address, target.input, target.layout);
    }
    std::vector<Var*> touched = targets;
    for (const Node* node : nodes) {
      for (Var* input : node->inputs()) {
        if (!node->is(NodeKind::view) && input->layout() != nullptr && !is_member(root_of(input))) {
          add_distinct(touched, input);
        }
      }
    }
    for (size_t target = 0; target < targets.size(); ++target) {
      for (size_t other = target + 1; other < touched.size(); ++other) {
        plan_.disjoint.emplace_back(footprint_of(targets[target]), footprint_of(touched[other]));
      }
    }
  }

  static bool add_distinct(std::vector<Var*>& tensors, Var* tensor) {
    const bool is_new =
        std::ranges::none_of(tensors, [&](Var* other) { return are_same_elements(other, tensor); });
    if (is_new) tensors.push_back(tensor);
    return is_new;
  }

  Footprint footprint_of(Var* tensor) {
    return {input_number(plan_.inputs, root_of(tensor)), layout_in_root(tensor)};
  }

  /// Makes a piece's rows its parallel dimensions. Tiny ones are unrolled, so that their reductions
  /// run side by side and share what they load. The outer ones are better used as a GPU's threads,
  /// or as the strips of a chain.
  Pieces by_rows(Piece piece) {
    piece.parallel &= rows_.rows(piece.value).value();
    Pieces copies = {piece};
    for (size_t dim = piece.extents.size(); dim-- > 0;) {
      if (!contains(piece.parallel, dim)) continue;
      if (!is_tiny(piece.extents[dim]) && (device_ == Device::cuda || !handed_on_.empty())) break;
      if (is_tiny(piece.extents[dim]) &&
          std::ssize(copies) * piece.extents[dim].hint() <= most_row_copies_) {
        copies = unroll_each(copies, [&](const Piece&) { return dim; });
      }
    }
    return copies;
  }

  static SymSizes parallel_extents(const Piece& piece) { return piece.extents_of(piece.parallel); }

  /// Cores are too large to gain from each other's company, so a kernel has only those that its
  /// pieces share.
  Pieces& kernel_for(const Piece& piece) {
    const auto found = std::ranges::find_if(kernels_, [&](const Pieces& kernel) {
      const Piece& first = kernel.front();
      const std::vector<const Node*>& cores = cores_of(first);
      const bool shares_cores =
          cores.empty() ? cores_of(piece).empty()
                        : std::ranges::find_first_of(cores, cores_of(piece)) != cores.end();
      return shares_cores && identical(parallel_extents(first), parallel_extents(piece)) &&
             rows_.rows(first.value).has_value() == rows_.rows(piece.value).has_value();
    });
    return found != kernels_.end() ? *found : kernels_.emplace_back();
  }

  /// Puts a piece whose leading dimensions are some kernel's rows into that kernel, which computes
  /// it anyway.
  bool join_rows(Piece piece) {
    const SymSizes extents = parallel_extents(piece);
    for (Pieces& kernel : kernels_) {
      const SymSizes rows = parallel_extents(kernel.front());
      if (!rows_.rows(kernel.front().value) || !cores_of(kernel.front()).empty() ||
          rows.size() > extents.size() ||
          !identical(rows, {extents.begin(), extents.begin() + std::ssize(rows)}) ||
          (rows.empty() && !extents.empty())) {
        continue;
      }
      if (rows.size() < extents.size())
        piece.parallel &= (Dims{1} << nth_dim(piece.parallel, rows.size())) - 1;
      kernel.push_back(std::move(piece));
      return true;
    }
    return false;
  }

  /// A tiny innermost axis would leave most lanes idle, so it is unrolled while a longer one
  /// remains.
  SymKernel trace_unrolled(Pieces pieces) {
    for (int64_t copies = 1;;) {
      SymKernel traced = trace_kernel(members_, pieces, plan_.inputs, handed_on_);
      if (!traced.loops.empty()) return traced;
      SymKernel kernel = traced;
      order_axes(kernel);
      const bool has_tiny_axis =
          kernel.parallel.size() > 1 && is_tiny(kernel.extents[kernel.parallel.back()]) &&
          element_count(kernel.extents_of(kernel.parallel)).hint() > most_copies * tiny_extent;
      if (!has_tiny_axis) return traced;
      const int64_t extent = kernel.extents[kernel.parallel.back()].hint();
      copies *= extent;
      if (copies > most_copies || code_size(traced.body) * extent > largest_unrolled) return traced;
      pieces = unroll_each(pieces, [&](const Piece& piece) {
        return nth_dim(piece.parallel, kernel.parallel.back());
      });
    }
  }

  const Node* group_;
  const Block* members_;
  std::span<Var* const> handed_on_;
  Device device_;
  GroupPlan& plan_;
  int64_t most_row_copies_;
  RowFinder rows_{[this](const Var* var) { return is_member(var); }};
  std::unordered_map<const Var*, std::vector<const Node*>> cores_;
  Pieces pieces_;
  std::vector<Pieces> kernels_;
  std::vector<SymKernel> traced_;
};

}  // namespace

GroupPlan plan_group(const Node* group, const Target& target) {
  GroupPlan plan;
  for (const Var* output : group->outputs()) plan.outputs.push_back(*output->layout());

  const std::vector<const Node*> stages = stages_of(group);
  std::vector<Var*> handed_on;
  std::vector<SymKernel> kernels;
  for (const Node* stage : stages) {
    const bool is_last = stage == stages.back();
    const auto kind = is_last ? SlotSource::Kind::output_address : SlotSource::Kind::strip_address;
    for (SymKernel& kernel : Planner(stage, handed_on, target.device, plan)
                                 .trace(kind, is_last ? 0 : handed_on.size())) {
      if (target.is_cpu())
        std::ranges::move(choose_columns(kernel, target, plan), std::back_inserter(kernels));
      kernels.push_back(std::move(kernel));
    }
    if (!is_last) handed_on.push_back(stage->output());
  }

  const auto launch = [&](SymKernel& kernel) {
    if (kernel.columns) return tile(std::move(kernel), target, plan);
    order_axes(kernel);
    schedule(std::move(kernel), target, plan);
  };
  std::optional<StripKernels> cut = cut_into_strips(kernels, handed_on, plan);
  std::ranges::for_each(kernels, launch);
  if (cut) {
    plan.strips = std::move(cut->strips);
    plan.strips->first_launch = plan.launches.size();
    std::ranges::for_each(cut->kernels, launch);
  }
  return plan;
}

}  // namespace relight
