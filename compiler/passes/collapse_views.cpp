#include "compiler/passes/collapse_views.h"

#include <algorithm>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/fusion_group.h"

namespace relight {
namespace {

bool is_known_view(const Node* node) {
  if (node->is(NodeKind::view)) return true;
  if (!node->has_form(Form::view) || node->output()->layout() == nullptr || may_fail(node))
    return false;
  const SymLayout* base = node->input()->layout();
  return base != nullptr && base->dtype == node->output()->layout()->dtype;
}

void forward_target(Editor& editor, Node* write) {
  if (writes_in_place(write) && write->has_uses() && write->output()->has_fact())
    editor.replace(write->output(), write->input(0));
}

/// A guard passes any stride that no element depends on.
bool has_exact_strides(const Var* root, const AliasDb& aliases) {
  const auto is_long = [](const SymInt& size) { return provably_at_most(2, size); };
  return root->constant() != nullptr || aliases.is_fresh(root) ||
         std::ranges::all_of(sizes_of(root), is_long);
}

/// Whether the program or its caller could come to see the stride of a dimension of size 1 by way
/// of this use.
bool shows_strides(const Use& use, const AliasDb& aliases) {
  const Node* user = use.node;
  if (user->is(NodeKind::make_list)) return !aliases.is_only_read(user->output());
  if (is_known_view(user)) {
    return std::ranges::any_of(user->output()->uses(),
                               [&](const Use& next) { return shows_strides(next, aliases); });
  }
  if (!user->is(NodeKind::call) || is_inspected(user, use.index)) return true;
  const auto is_written_container = [](const Parameter& parameter) {
    return parameter.is_written && !parameter.type->is(Type::Kind::tensor);
  };
  const auto passes_it_on = [&](const Var* output) {
    return !output->uses().empty() && aliases.refers_to_memory(output) && !aliases.is_fresh(output);
  };
  return std::ranges::any_of(user->op()->schema.arguments, is_written_container) ||
         std::ranges::any_of(user->outputs(), passes_it_on);
}

}  // namespace

Var* view_of(Builder& builder, Var* base, SymLayout layout) {
  Var* view = builder.value(NodeKind::view, {base}, Type::tensor());
  view->set_fact(std::move(layout));
  return view;
}

void collapse_views(Editor& editor, Node* node) {
  forward_target(editor, node);
  if (!is_known_view(node)) return;
  Var* original = node->output();
  Var* root = node->input();
  SymLayout layout = *original->layout();
  for (; is_known_view(root->node()); root = root->node()->input())
    layout.offset += root->layout()->offset;
  if (node->is(NodeKind::view) && root == node->input()) return;

  const auto build = [&](Builder& builder) {
    Var* view = view_of(builder, root, layout);
    view->name = original->name;
    return view;
  };
  const AliasDb& aliases = editor.aliases();
  if (node->is(NodeKind::view) || has_exact_strides(root, aliases))
    return editor.rebuild(node, build);

  // NOLINTNEXTLINE(modernize-loop-convert): forwarding a target adds to the uses.
  for (size_t position = 0; position < original->uses().size(); ++position) {
    if (const Use use = original->uses()[position]; use.index == 0)
      forward_target(editor, use.node);
  }
  std::vector<Use> readers = original->uses();
  std::erase_if(readers, [&](const Use& use) { return shows_strides(use, aliases); });
  if (readers.empty()) return;
  Var* view = editor.insert(node, build);
  for (const auto& [user, index] : readers) editor.set_input(user, index, view);
}

}  // namespace relight
