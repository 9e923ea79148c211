#include "compiler/kernel/plan.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/analysis/facts.h"
#include "compiler/kernel/schedule.h"

namespace relight {
namespace {

/// Bounds what unrolling makes of one piece.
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
    copy.starts[dim] += index++;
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

size_t nth_dim(Dims dims, size_t count) {
  for (; count > 0; --count) dims &= dims - 1;
  return std::countr_zero(dims);
}

class Planner {
 public:
  Planner(const Node* group, Device device) : members_(group->block()), device_(device) {}

  GroupPlan plan() {
    for (Var* result : members_->results()) add_output(result);
    add_writes();
    // Those with rows first, so that others can join their nests.
    const auto has_rows = [&](const Piece& piece) { return rows_.rows(piece.value).has_value(); };
    std::stable_partition(pieces_.begin(), pieces_.end(), has_rows);
    for (const Piece& piece : pieces_) {
      if (has_rows(piece)) {
        for (const Piece& row_piece : by_rows(piece))
          nest_for(row_piece, true).push_back(row_piece);
      } else if (!join_rows(piece)) {
        nest_for(piece, false).push_back(piece);
      }
    }
    for (Pieces& pieces : nests_) lower(std::move(pieces));
    return std::move(plan_);
  }

 private:
  bool is_member(const Var* var) const { return var->node()->parent() == members_; }

  void add_output(Var* result) {
    const uint32_t output = plan_.outputs.size();
    plan_.outputs.push_back(*result->layout());
    const Node* node = result->node();
    if (!node->has_form(Form::concatenation)) {
      add_piece(whole(result, SlotSource::Kind::output_address, output, *result->layout()));
      return;
    }
    std::vector<Fact> facts = local_facts(node);
    facts.front() = list_fact(node->input(), parts_of(node));
    const Assumptions guarded_by_shape_inference(*node->graph().symbols());
    const PlacementOf<SymInt> placement = node->op()->place(facts);
    for (size_t index = 0; Var * part : parts_of(node)) {
      add_piece(whole(part, SlotSource::Kind::output_address, output, placement.parts[index++]));
    }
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
      if (!is_write(node) || !add_distinct(targets, node->input(0))) continue;
      const Region target = region_of(targets.back());
      plan_.written.push_back(target.input);
      if (!has_distinct_elements(target.layout)) plan_.distinct.push_back(target);
      add_piece(
          whole(node->output(), SlotSource::Kind::input_address, target.input, target.layout));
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
        plan_.disjoint.emplace_back(region_of(targets[target]), region_of(touched[other]));
      }
    }
  }

  static bool add_distinct(std::vector<Var*>& tensors, Var* tensor) {
    const bool is_new =
        std::ranges::none_of(tensors, [&](Var* other) { return are_same_elements(other, tensor); });
    if (is_new) tensors.push_back(tensor);
    return is_new;
  }

  Region region_of(Var* tensor) {
    return {input_number(plan_.inputs, root_of(tensor)), layout_in_root(tensor)};
  }

  /// With its rows as the parallel dimensions. Tiny ones are unrolled, so that their reductions run
  /// side by side and share what they load. A GPU has better use for the outer ones, as threads.
  Pieces by_rows(Piece piece) {
    piece.parallel &= rows_.rows(piece.value).value();
    Pieces copies = {piece};
    for (size_t dim = piece.extents.size(); dim-- > 0;) {
      if (!contains(piece.parallel, dim)) continue;
      if (device_ == Device::cuda && !is_tiny(piece.extents[dim])) break;
      if (is_tiny(piece.extents[dim]) &&
          std::ssize(copies) * piece.extents[dim].hint() <= most_copies) {
        copies = unroll_each(copies, [&](const Piece&) { return dim; });
      }
    }
    return copies;
  }

  static SymSizes parallel_extents(const Piece& piece) { return piece.extents_of(piece.parallel); }

  Pieces& nest_for(const Piece& piece, bool has_rows) {
    const auto found = std::ranges::find_if(nests_, [&](const Pieces& nest) {
      return identical(parallel_extents(nest.front()), parallel_extents(piece)) &&
             rows_.rows(nest.front().value).has_value() == has_rows;
    });
    return found != nests_.end() ? *found : nests_.emplace_back();
  }

  /// Puts a piece whose leading dimensions are some nest's rows into that nest, which computes it
  /// anyway.
  bool join_rows(Piece piece) {
    const SymSizes extents = parallel_extents(piece);
    for (Pieces& nest : nests_) {
      const SymSizes rows = parallel_extents(nest.front());
      if (!rows_.rows(nest.front().value) || rows.size() > extents.size() ||
          !identical(rows, {extents.begin(), extents.begin() + std::ssize(rows)}) ||
          (rows.empty() && !extents.empty())) {
        continue;
      }
      if (rows.size() < extents.size())
        piece.parallel &= (Dims{1} << nth_dim(piece.parallel, rows.size())) - 1;
      nest.push_back(std::move(piece));
      return true;
    }
    return false;
  }

  /// A tiny innermost axis would leave most lanes idle, so it is unrolled while a longer one
  /// remains.
  void lower(Pieces pieces) {
    for (int64_t copies = 1;;) {
      Nest nest = trace_nest(members_, pieces, plan_.inputs);
      order_axes(nest);
      const bool has_tiny_axis =
          nest.loops.empty() && nest.parallel.size() > 1 &&
          is_tiny(nest.extents[nest.parallel.back()]) &&
          element_count(nest.extents_of(nest.parallel)).hint() > most_copies * tiny_extent;
      if (has_tiny_axis) copies *= nest.extents[nest.parallel.back()].hint();
      if (!has_tiny_axis || copies > most_copies) {
        schedule(std::move(nest), device_, plan_);
        return;
      }
      pieces = unroll_each(pieces, [&](const Piece& piece) {
        return nth_dim(piece.parallel, nest.parallel.back());
      });
    }
  }

  const Block* members_;
  Device device_;
  RowFinder rows_{[this](const Var* var) { return is_member(var); }};
  Pieces pieces_;
  std::vector<Pieces> nests_;
  GroupPlan plan_;
};

}  // namespace

GroupPlan plan_group(const Node* group, Device device) { return Planner(group, device).plan(); }

}  // namespace relight
