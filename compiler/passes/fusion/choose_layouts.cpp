#include "compiler/passes/fusion/choose_layouts.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/fusion_group.h"
#include "compiler/analysis/index_map.h"

namespace relight {
namespace {

/// Vectors do not run along a shorter dimension.
constexpr int64_t fewest_lanes = 8;

using Dim = std::optional<size_t>;

/// A group that writes may have to run its nodes one by one, on tensors.
bool is_pure_group(const Node* node) {
  return node != nullptr && node->is(NodeKind::fusion_group) && !has_effect(node);
}

Dim unit_stride_dim(const SymLayout& layout) {
  for (size_t dim = 0; dim < layout.sizes.size(); ++dim) {
    if (identical(layout.strides[dim], 1) && !identical(layout.sizes[dim], 1)) return dim;
  }
  return std::nullopt;
}

bool is_image_with_channels_last(const Var* var) {
  const SymLayout* layout = var->layout();
  return layout != nullptr && var->constant() == nullptr && layout->rank() >= 4 &&
         unit_stride_dim(*layout) == 1 && layout->sizes[1].hint() >= fewest_lanes;
}

SymLayout reordered(const Var* tensor, const DimOrder& order) {
  const Assumptions guarded_by_shape_inference(*tensor->node()->graph().symbols());
  return dense_layout(tensor->layout()->dtype, sizes_of(tensor), order);
}

/// A concatenation works out its places from the strides of its parts.
bool can_be_placed(const Var* part) {
  return std::ranges::all_of(part->uses(), [](const Use& use) {
    if (use.node->is(NodeKind::make_list)) return can_be_placed(use.node->output());
    return !is_placing(use.node) || places_in(*use.node->output()->layout(), use.node);
  });
}

/// The last dimension that only the weights vary along or, in a depthwise contraction, the last
/// that they vary along at all.
Dim columns_of(const Node* contraction) {
  const SymSizes& sizes = sizes_of(contraction->output());
  const size_t rank =
      std::max(sizes_of(contraction->input(0)).size(), sizes_of(contraction->input(1)).size());
  const auto varying = [&](const Var* operand) {
    return varying_dims(sizes_of(operand)) << (rank - sizes_of(operand).size());
  };
  Dims long_dims = 0;
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    long_dims |= Dims{sizes[dim].hint() >= fewest_lanes} << dim;
  const Dims weighted = long_dims & varying(contraction->input(1));
  Dims columns = weighted & ~varying(contraction->input(0));
  if (columns == 0 && has_frozen_weights(contraction)) columns = weighted;
  return columns != 0 ? Dim(std::bit_width(columns) - 1) : std::nullopt;
}

class LayoutChooser {
 public:
  explicit LayoutChooser(Editor& editor) : editor_(editor) {}

  void visit(const Node* group) {
    for (const Node* member : group->block()->nodes()) {
      if (const Dim dim = preference(member)) innermost_[member->output()] = *dim;
    }
    for (size_t index = 0; Var * output : group->outputs()) {
      const Var* result = group->block()->results()[index++];
      const Dim dim = innermost(result);
      if (dim &&
          (unit_stride_dim(*output->layout()) == dim || move_innermost(output, result, *dim)))
        innermost_[output] = *dim;
    }
  }

 private:
  Dim innermost(const Var* var) const {
    const auto found = innermost_.find(var);
    if (found != innermost_.end()) return found->second;
    return is_image_with_channels_last(var) ? Dim(1) : std::nullopt;
  }

  Dim preference(const Node* member) const {
    if (member->has_form(Form::contraction)) return columns_of(member);
    if (member->has_form(Form::block_map)) return unit_stride_dim(*member->input()->layout());
    if (member->is(NodeKind::view)) return through_view(member);
    if (member->has_form(Form::reduction)) return through_reduction(member);
    if (member->has_form(Form::gather)) return through_gather(member);
    if (!member->has_form(Form::pointwise) && !is_placing(member)) return std::nullopt;
    // A padding that has an order of its own keeps it.
    if (is_placing(member) && unit_stride_dim(*member->output()->layout()) == 1) return 1;
    const size_t rank = sizes_of(member->output()).size();
    for (const Var* operand : operands_of(member)) {
      const Dim dim = innermost(operand);
      // A bias for each channel says nothing of where the channels should lie.
      const bool is_large =
          dim && (is_placing(member) || typical_count(operand) == typical_count(member->output()));
      if (is_large && sizes_of(operand).size() == rank) return dim;
    }
    return std::nullopt;
  }

  Dim through_view(const Node* view) const {
    const Dim dim = innermost(view->input());
    if (!dim) return std::nullopt;
    // A stored tensor has its order already, which shows also where the view joins dimensions.
    if (view->input()->node()->parent() != view->parent())
      return unit_stride_dim(*view->output()->layout());
    const auto map = view_index_map(*view->input()->layout(), *view->output()->layout());
    for (size_t own = 0; map && own < sizes_of(view->output()).size(); ++own) {
      if (identical((*map)[*dim].step(own), 1)) return own;
    }
    return std::nullopt;
  }

  Dim through_gather(const Node* gather) const {
    const Dim dim = innermost(gather->input());
    const size_t kept = sizes_of(gather->input()).size() - indices_of(gather).size();
    if (!dim || *dim >= kept) return std::nullopt;
    return *dim + sizes_of(gather->output()).size() - kept;
  }

  Dim through_reduction(const Node* node) const {
    const Dim dim = innermost(node->input());
    if (!dim) return std::nullopt;
    const std::unique_ptr<TracedReduction> reduction = traced_reduction(node);
    const auto& is_reduced = reduction->is_reduced;
    if (is_reduced[*dim]) return std::nullopt;
    if (reduction->keeps_dims) return dim;
    return std::count(is_reduced.begin(), is_reduced.begin() + static_cast<int64_t>(*dim), false);
  }

  /// A view may join the dimension with the one before it, which must then move along.
  bool move_innermost(Var* output, const Var* result, size_t dim) {
    return move_innermost(output, result, dim, 1) || move_innermost(output, result, dim, 2);
  }

  /// Moves `count` dimensions, of which `dim` is the last. Does nothing, and returns false, unless
  /// every use can follow.
  bool move_innermost(Var* output, const Var* result, size_t dim, int64_t count) {
    const SymLayout before = *output->layout();
    std::optional<DimOrder> order = dense_order(before);
    if (!order) return false;
    const auto moved_end = std::ranges::find(*order, dim) + 1;
    if (moved_end - order->begin() < count) return false;
    std::rotate(moved_end - count, moved_end, order->end());
    const SymLayout after = reordered(output, *order);
    if (is_placing(result->node()) && !places_in(after, result->node())) return false;

    std::vector<std::pair<Var*, SymLayout>> changes = {{output, after}};
    for (const auto& [user, index] : output->uses()) {
      if (!is_pure_group(user->owner())) return false;
      if (!user->is(NodeKind::view)) continue;
      std::optional<SymLayout> view = rebased(*user->output()->layout(), before, after);
      if (!view) return false;
      changes.emplace_back(user->output(), std::move(*view));
    }
    const auto exchange_layouts = [&] {
      for (auto& [var, layout] : changes)
        editor_.set_fact(var, std::exchange(layout, *var->layout()));
    };
    exchange_layouts();
    if (std::ranges::all_of(changes,
                            [](const auto& change) { return can_be_placed(change.first); }))
      return true;
    exchange_layouts();
    return false;
  }

  Editor& editor_;
  /// The dimension to put innermost in each value that is computed from a core or such an image.
  std::unordered_map<const Var*, size_t> innermost_;
};

}  // namespace

void choose_layouts(Editor& editor) {
  LayoutChooser chooser(editor);
  for (const Node* node : editor.graph().body()->nodes_recursively()) {
    if (is_pure_group(node)) chooser.visit(node);
  }
}

}  // namespace relight
