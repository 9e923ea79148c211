#include "compiler/passes/collapse_views.h"

#include "compiler/analysis/effects.h"
#include "compiler/kernel/members.h"

namespace relight {

void collapse_views(Editor& editor, Node* node) {
  if (is_write(node) && node->has_uses() && !may_fail(node))
    editor.replace(node->output(), node->input(0));
  if (!node->has_form(Form::view) || node->output()->layout() == nullptr || may_fail(node)) return;
  Var* base = node->input();
  SymLayout layout = *node->output()->layout();
  if (base->layout() == nullptr || base->layout()->dtype != layout.dtype) return;
  if (base->node()->is(NodeKind::view)) {
    layout.offset += base->layout()->offset;
    base = base->node()->input();
  }
  editor.rebuild(node, [&](Builder& builder) {
    Var* view = builder.value(NodeKind::view, {base}, Type::tensor());
    view->fact = layout;
    return view;
  });
}

}  // namespace relight
