#include "compiler/passes/hoist_guards.h"

#include <algorithm>

#include "compiler/analysis/facts.h"
#include "compiler/passes/assertions.h"

namespace relight {
namespace {

/// The symbols whose values the guard needs from earlier ones.
std::vector<const Symbol*> symbols_read(const Node* guard) {
  std::vector<const Symbol*> symbols;
  if (const auto* condition = guard->check<Condition>()) {
    condition->left.collect_symbols(symbols);
    condition->right.collect_symbols(symbols);
  } else if (const auto* matches = guard->check<Matches>()) {
    collect_symbols(guard->output()->fact(), symbols);
    for (const Symbol* bound : matches->binds) std::erase(symbols, bound);
  }
  return symbols;
}

bool is_invariant(const Editor& editor, const Node* guard, const Node* loop) {
  const AliasDb& aliases = editor.aliases();
  if (guard->check<Unreached>() != nullptr) return false;
  if (guard->check<Unchanged>() != nullptr) {
    return !aliases.is_outside_written_between(loop->previous(), guard);
  }
  const auto is_settled = [&](const Var* input) {
    return input->node()->is_before(loop) && !aliases.may_be_reshaped(input);
  };
  const auto is_bound = [&](const Symbol* symbol) {
    return editor.is_in_scope(SymInt(*symbol), loop);
  };
  return std::ranges::all_of(guard->inputs(), is_settled) &&
         std::ranges::all_of(symbols_read(guard), is_bound);
}

/// Inner loops go first, so that a guard can leave several.
void hoist_within(Editor& editor, const Block* block) {
  for (Node* node : block->nodes()) {
    for (const Block* nested : node->blocks()) hoist_within(editor, nested);
    if (!node->is(NodeKind::loop)) continue;
    for (Node* guard : node->block()->nodes()) {
      if (!guard->is(NodeKind::guard) || guard->is_blamed || is_assertion(guard)) continue;
      if (is_invariant(editor, guard, node)) editor.move_before(guard, node);
    }
  }
}

}  // namespace

void hoist_guards(Editor& editor) { hoist_within(editor, editor.graph().body()); }

}  // namespace relight
