#include "compiler/deopt/sink_into_exits.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/analysis/effects.h"
#include "compiler/passes/bundle_waiting_values.h"

namespace relight {
namespace {

/// A node can be rebuilt if it reads nothing that changes and cannot fail, as it then gives the
/// same at any later time.
bool can_be_rebuilt(const Node* node, const AliasDb& aliases) {
  if (node->has_form(Form::view)) {
    return node->output()->has_fact() && !may_fail(node) &&
           std::ranges::none_of(node->inputs().subspan(1),
                                [&](const Var* input) { return aliases.has_writers(input); });
  }
  if (node->op() != nullptr) return node->op()->traits.serves_exits;
  return node->is(NodeKind::make_tuple) || node->is(NodeKind::make_list) ||
         node->is(NodeKind::view) || node->is(NodeKind::evaluate);
}

/// A copy of each in every exit would make the graph grow with the square of its length.
bool is_widely_shared_bundle(const Node* node) {
  constexpr size_t most_copies = 8;
  return node->inputs().size() >= bundle_size && node->output()->uses().size() > most_copies;
}

bool is_in_exit(const Node* node) {
  return node->owner() != nullptr && node->owner()->is(NodeKind::bail_out);
}

void sink(Editor& editor, Node* node) {
  // One copy for each exit, so that its users there still share it.
  std::unordered_map<const Block*, Var*> copies;
  for (const Use& use : std::vector(node->output()->uses())) {
    const Block* exit = use.node->parent();
    Var*& copy = copies[exit];
    if (copy == nullptr) {
      copy = editor.insert(exit->head()->next(), [&](Builder& builder) {
        return Cloner().clone(node, builder)->output();
      });
    }
    editor.set_input(use.node, use.index, copy);
  }
  editor.erase(node);
}

}  // namespace

void sink_into_exits(Editor& editor) {
  const std::vector<Node*> nodes = editor.graph().body()->nodes_recursively();
  for (Node* node : nodes | std::views::reverse) {
    if (can_be_rebuilt(node, editor.aliases()) && !is_in_exit(node) &&
        !is_widely_shared_bundle(node) &&
        std::ranges::all_of(node->output()->uses(), is_in_exit, &Use::node)) {
      sink(editor, node);
    }
  }
}

}  // namespace relight
