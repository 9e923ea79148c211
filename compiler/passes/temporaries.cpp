#include "compiler/passes/temporaries.h"

#include <algorithm>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"

namespace relight {

bool writes_private_temporary(const Var* target, const Node* write, const AliasDb& aliases) {
  if (!aliases.is_fresh(target) || target->node()->parent() != write->parent()) return false;
  return std::ranges::all_of(target->uses(), [&](const Use& use) {
    const Node* user = use.node;
    if (!user->is_before(write) || user->is(NodeKind::resume_point)) return true;
    const auto refers_to_it = [&](const Var* output) { return aliases.may_alias(target, output); };
    return user->is(NodeKind::call) && !user->op()->writes() &&
           std::ranges::none_of(user->outputs(), refers_to_it);
  });
}

void replace_later_uses(Editor& editor, Var* target, const Node* write, Var* updated) {
  updated->name = target->name;
  for (const Use& use : std::vector(target->uses())) {
    if (write->is_before(use.node)) editor.set_input(use.node, use.index, updated);
  }
}

void remove_mutation(Editor& editor, Node* node) {
  if (!node->is(NodeKind::call) || !node->op()->traits.overwrites || may_fail(node)) return;
  Var* target = node->input(0);
  Var* source = node->input(1);
  const AliasDb& aliases = editor.aliases();
  if (!writes_private_temporary(target, node, aliases) || !dense_order(*target->layout())) return;

  const bool can_take_its_place = aliases.is_fresh(source) && source->uses().size() == 1 &&
                                  source->node()->parent() == node->parent() &&
                                  same_fact(source->fact, target->fact);
  Var* updated = source;
  if (!can_take_its_place) {
    if (source->layout() == nullptr || source->layout()->rank() > target->layout()->rank()) return;
    updated = editor.insert(node, [&](Builder& builder) {
      Var* copy = builder.call("relight::convert_like",
                               {target, source, builder.constant(target->layout()->dtype)});
      copy->fact = target->fact;
      return copy;
    });
  }
  replace_later_uses(editor, target, node, updated);
  editor.replace(node, {updated});
}

}  // namespace relight
