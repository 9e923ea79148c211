#include "compiler/passes/fusion/sink_merges.h"

#include <algorithm>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/collapse_views.h"
#include "compiler/passes/fusion/cost_model.h"

namespace relight {
namespace {

/// The first of the two dimensions that the view makes one of, if that is all that it does.
std::optional<int64_t> merged_dim(const Node* view) {
  const SymLayout& base = *view->input()->layout();
  for (int64_t dim = 0; dim + 1 < base.rank(); ++dim) {
    SymLayout merged = base;
    merged.sizes[dim + 1] *= base.sizes[dim];
    merged.sizes.erase(merged.sizes.begin() + dim);
    merged.strides.erase(merged.strides.begin() + dim);
    if (identical(base.strides[dim], base.strides[dim + 1] * base.sizes[dim + 1]) &&
        same_shape_and_strides(merged, *view->output()->layout())) {
      return dim;
    }
  }
  return std::nullopt;
}

/// An operand that broadcasts to the merged sizes, as one that broadcasts to `sizes`.
Var* split(Builder& builder, Var* operand, const SymSizes& sizes, int64_t dim) {
  if (operand->layout() == nullptr) return operand;
  SymLayout layout = layout_in_root(operand);
  const int64_t own = dim - (std::ssize(sizes) - 1 - layout.rank());
  if (own < 0) return operand;
  const bool varies = !identical(layout.sizes[own], 1);
  layout.sizes[own] = varies ? sizes[dim + 1] : 1;
  layout.strides.insert(layout.strides.begin() + own, layout.strides[own] * layout.sizes[own]);
  layout.sizes.insert(layout.sizes.begin() + own, varies ? sizes[dim] : 1);
  return view_of(builder, root_of(operand), std::move(layout));
}

Node* only_user(const Var* var) {
  return var->uses().size() == 1 ? var->uses().front().node : nullptr;
}

bool may_go_first(const Node* user, const Node* view, const AliasDb& aliases) {
  const auto is_fixed = [&](Var* operand) {
    return operand == view->output() || operand->layout() == nullptr ||
           root_of(operand)->constant() != nullptr;
  };
  return user != nullptr && user->parent() == view->parent() && user->has_form(Form::pointwise) &&
         is_fusible_computation(user) && std::ranges::all_of(user->inputs(), is_fixed) &&
         same_shape_and_strides(*user->output()->layout(), *view->output()->layout()) &&
         !aliases.may_be_reshaped(user->output());
}

void sink(Editor& editor, Node* view) {
  const std::optional<int64_t> dim = merged_dim(view);
  while (dim && may_go_first(only_user(view->output()), view, editor.aliases())) {
    Node* user = only_user(view->output());
    Var* base = view->input();
    Var* merged = editor.insert(user, [&](Builder& builder) {
      std::vector<Var*> operands;
      for (Var* operand : user->inputs()) {
        operands.push_back(
            operand == view->output() ? base : split(builder, operand, sizes_of(base), *dim));
      }
      Var* result = builder.call(*user->op(), operands)->output();
      result->set_fact(base->fact());
      return view_of(builder, result, *user->output()->layout());
    });
    editor.replace(user, {merged});
    editor.erase(std::exchange(view, merged->node()));
  }
  // Fusion counts on each view having a base that is no view.
  for (const Use& use : std::vector(view->output()->uses())) {
    if (use.node->is(NodeKind::view)) collapse_views(editor, use.node);
  }
  if (!view->has_uses()) editor.erase(view);
}

}  // namespace

void sink_merges(Editor& editor) {
  std::vector<Node*> cores = editor.graph().body()->nodes_recursively();
  std::erase_if(cores, [](const Node* node) {
    return !node->has_form(Form::contraction) || node->output()->layout() == nullptr;
  });
  for (const Node* core : cores) {
    Node* view = only_user(core->output());
    if (view != nullptr && view->is(NodeKind::view) && !is_transparent_view(view))
      sink(editor, view);
  }
}

}  // namespace relight
