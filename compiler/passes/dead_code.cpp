#include "compiler/passes/dead_code.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"

namespace relight {
namespace {

/// A group was planned for the operands that it has. In particular it holds its own copy of each
/// view that it reads, so that the view's root counts among its operands.
bool is_operand_of_group(const Var* var) {
  return std::ranges::any_of(var->uses(), [](const Use& use) {
    return use.node->owner() != nullptr && use.node->owner()->is(NodeKind::fusion_group);
  });
}

void forward(Editor& editor, Var* original, Var* replacement) {
  if (!original->uses().empty() && !is_operand_of_group(original))
    editor.replace(original, replacement);
}

void trim_branch(Editor& editor, Node* branch) {
  for (size_t index = branch->outputs().size(); index-- > 0;) {
    Var* result = branch->block(0)->results()[index];
    if (same_operand(result, branch->block(1)->results()[index])) {
      forward(editor, branch->output(index), result);
    }
    if (branch->output(index)->uses().empty()) editor.remove_output(branch, index);
  }
}

void trim_loop(Editor& editor, Node* loop) {
  for (size_t index = loop->outputs().size(); index-- > 0;) {
    Var* initial = loop->input(index + 2);
    Var* parameter = loop->block()->parameters()[index + 1];
    if (loop->block()->results()[index + 1] == parameter) {
      forward(editor, parameter, initial);
      forward(editor, loop->output(index), initial);
    }
    if (parameter->uses().empty() && loop->output(index)->uses().empty()) {
      editor.remove_output(loop, index);
    }
  }
}

void remove_if_dead(Editor& editor, Node* node, bool keep_failures) {
  // A change of a block's results touches only its last node.
  Node* trimmed = node->is(NodeKind::results) && node->owner() != nullptr ? node->owner() : node;
  if (trimmed->is(NodeKind::branch)) trim_branch(editor, trimmed);
  if (trimmed->is(NodeKind::loop)) trim_loop(editor, trimmed);
  if (node->is(NodeKind::results) || node->is(NodeKind::resume_point) || node->has_uses()) return;
  if (!has_effect(node) && !(keep_failures && may_fail(node))) editor.erase(node);
}

}  // namespace

void remove_dead_code(Editor& editor, Node* node) { remove_if_dead(editor, node, true); }

void remove_unused_code(Editor& editor, Node* node) { remove_if_dead(editor, node, false); }

void remove_unused_symbols(Editor& editor) {
  std::vector<Node*> binders;
  std::vector<const Symbol*> mentioned;
  for (Node* node : editor.graph().body()->nodes_recursively()) {
    if (const auto* condition = node->check<Condition>()) {
      condition->left.collect_symbols(mentioned);
      condition->right.collect_symbols(mentioned);
    }
    const auto* matches = node->check<Matches>();
    if (matches != nullptr && !matches->binds.empty() && node->output()->layout() == nullptr) {
      binders.push_back(node);
      continue;
    }
    for (const Var* output : node->outputs()) collect_symbols(output->fact(), mentioned);
  }
  const std::unordered_set<const Symbol*> used(mentioned.begin(), mentioned.end());
  for (Node* binder : binders) {
    const Symbol* symbol = binder->check<Matches>()->binds.front();
    // A proof that narrowed the bounds rests on this guard, even if it left no mention behind.
    if (!used.contains(symbol) && symbol->bounds == symbol->declared) {
      editor.replace(binder, {binder->input()});
    }
  }
}

}  // namespace relight
