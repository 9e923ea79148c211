#include "compiler/passes/remove_mutation.h"

#include <algorithm>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"

namespace relight {
namespace {

/// Whether nothing refers to the target, or knows its identity, because of this user.
bool leaves_private(const Node* user, const Var* target, const AliasDb& aliases) {
  if (user->is(NodeKind::resume_point)) return true;
  for (size_t index = 0; index < user->inputs().size(); ++index) {
    if (user->input(index) == target && is_inspected(user, index)) return false;
  }
  const auto refers_to_it = [&](const Var* output) {
    return !(aliases.is_fresh(output) && output->type->is(Type::Kind::tensor)) &&
           aliases.may_alias(target, output);
  };
  return user->is(NodeKind::call) && !user->op()->writes() &&
         std::ranges::none_of(user->outputs(), refers_to_it);
}

bool overwrites(const Node* node) {
  return node->is(NodeKind::call) && node->op()->traits.overwrites;
}

/// A write returns its target, so a chain of them gives one tensor many names. Keeps the first.
void unify_names(Editor& editor, Var* tensor) {
  for (size_t position = 0; position < tensor->uses().size(); ++position) {
    const Use use = tensor->uses()[position];
    if (use.index == 0 && overwrites(use.node)) editor.replace(use.node->output(), tensor);
  }
}

/// A new tensor with what the write would leave in its private target, or null.
Var* contents_after(Editor& editor, Node* write) {
  Var* target = write->input(0);
  Var* source = write->input(1);
  if (may_fail(write) || source->layout() == nullptr ||
      source->layout()->rank() > target->layout()->rank()) {
    return nullptr;
  }
  const bool can_take_its_place = editor.aliases().is_fresh(source) && source->uses().size() == 1 &&
                                  source->node()->parent() == write->parent() &&
                                  same_fact(source->fact(), target->fact());
  if (can_take_its_place) return source;
  return editor.insert(write, [&](Builder& builder) {
    Var* copy = builder.call("relight::convert_like",
                             {target, source, builder.constant(target->layout()->dtype)});
    copy->set_fact(target->fact());
    return copy;
  });
}

void remove_writes_to(Editor& editor, Var* tensor) {
  unify_names(editor, tensor);
  std::vector<Use> uses = tensor->uses();
  // Among one node's uses, its use as a target comes last.
  std::ranges::sort(uses, [](const Use& a, const Use& b) {
    return a.node == b.node ? a.index > b.index : a.node->is_before(b.node);
  });

  Var* current = tensor;
  bool is_private = true;
  for (const auto& [user, index] : uses) {
    if (current != tensor) editor.set_input(user, index, current);
    if (!is_private) continue;
    if (!overwrites(user)) {
      is_private = leaves_private(user, current, editor.aliases());
    } else if (index == 0) {
      const bool is_in_its_block = user->parent() == tensor->node()->parent();
      Var* updated = is_in_its_block ? contents_after(editor, user) : nullptr;
      is_private = updated != nullptr;
      if (updated == nullptr) continue;
      updated->name = tensor->name;
      current = updated;
      editor.erase(user);
    }
  }
}

}  // namespace

bool writes_private_temporary(const Var* target, const Node* write, const AliasDb& aliases) {
  return aliases.is_fresh(target) && target->node()->parent() == write->parent() &&
         std::ranges::all_of(target->uses(), [&](const Use& use) {
           return !use.node->is_before(write) || leaves_private(use.node, target, aliases);
         });
}

void replace_later_uses(Editor& editor, Var* target, const Node* write, Var* updated) {
  updated->name = target->name;
  for (const Use& use : std::vector(target->uses())) {
    if (write->is_before(use.node)) editor.set_input(use.node, use.index, updated);
  }
}

void remove_mutation(Editor& editor) {
  std::vector<Var*> temporaries;
  std::vector<bool> is_listed(editor.graph().var_count());
  for_each_within(editor.graph().body(), [&](const Node* node) {
    if (!overwrites(node)) return;
    Var* target = node->input(0);
    if (!is_listed[target->id()] && editor.aliases().is_fresh(target) &&
        target->layout() != nullptr && dense_order(*target->layout())) {
      is_listed[target->id()] = true;
      temporaries.push_back(target);
    }
  });
  for (Var* temporary : temporaries) remove_writes_to(editor, temporary);
}

}  // namespace relight
