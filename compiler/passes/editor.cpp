#include "compiler/passes/editor.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/facts.h"

namespace relight {

Editor::Editor(Graph& graph, Target target, std::function<void()> poll)
    : graph_(graph), target_(std::move(target)), aliases_(graph), poll_(std::move(poll)) {
  // Backwards, so that the constants keep their order at the top.
  const std::vector<Node*> nodes = graph.body()->nodes_recursively();
  for (Node* node : nodes | std::views::reverse) note(node, node);
}

void Editor::note(Node* node, const Node* anchor) {
  if (node->site == Node::no_site) {
    node->site = anchor->site;
    node->is_blamed = anchor->is_blamed;
  }
  if (const auto* matches = node->check<Matches>()) {
    for (const Symbol* symbol : matches->binds) binders_[symbol] = node;
  }
  Node* top = graph_.body()->head()->next();
  if (node->is(NodeKind::constant) && node != top) node->move_before(top);
}

void Editor::adopt(const Node* before, const Node* anchor) {
  std::vector<Node*> added;
  for (Node* node = before->next(); node != anchor; node = node->next()) {
    aliases_.add_node(node);
    for_each_within(node, [&](Node* each) { added.push_back(each); });
  }
  for (Node* node : added) {
    note(node, anchor);
    touch(node);
  }
}

void Editor::set_input(Node* node, size_t index, Var* input) {
  const Var* before = node->input(index);
  touch(before->node());
  node->set_input(index, input);
  aliases_.update_input(node, index, before);
  touch(node);
}

void Editor::add_input(Node* node, Var* input) {
  node->add_input(input);
  aliases_.update_node(node);
}

void Editor::replace(Var* original, Var* replacement) {
  const std::vector<Use> uses = original->uses();
  original->replace_uses_with(replacement);
  if (replacement->name.empty()) replacement->name = original->name;
  for (const Use& use : uses) {
    aliases_.update_input(use.node, use.index, original);
    touch(use.node);
  }
  touch(original->node());
}

void Editor::replace(Node* node, Vars replacements) {
  for (size_t index = 0; index < replacements.size(); ++index) {
    replace(node->output(index), replacements[index]);
  }
  erase(node);
}

void Editor::erase(Node* node) {
  count_step();
  std::vector<Node*> affected;
  for_each_within(node, [&](Node* each) {
    worklist_.erase(each);
    for (const Var* input : each->inputs()) affected.push_back(input->node());
  });
  const bool empties_block =
      node->previous()->is(NodeKind::parameters) && node->next()->is(NodeKind::results);
  if (empties_block) affected.push_back(node->previous());
  aliases_.remove_node(node);
  node->erase();
  // The graph keeps its erased nodes, but need not keep their tensors.
  if (node->is(NodeKind::constant)) node->attribute = Value();
  for (Node* each : affected) touch(each);
}

void Editor::move_before(Node* node, Node* anchor) {
  const bool was_touched = worklist_.erase(node);
  node->move_before(anchor);
  if (node->is(NodeKind::view)) aliases_.update_node(node);
  if (was_touched) touch(node);
}

void Editor::inline_block(Node* branch, Block* block) {
  // With the other block emptied first, no node changes its order, so the ordered sets stay sound.
  Block* other = branch->block(branch->block(0) == block ? 1 : 0);
  for (size_t index = 0; index < other->results().size(); ++index) {
    set_input(other->tail(), index, block->results()[index]);
  }
  while (!other->empty()) erase(other->tail()->previous());
  for (Node* stays : {branch, other->tail()}) worklist_.erase(stays);
  for (Node* node : block->nodes()) node->move_before(branch);
  replace(branch, std::vector(block->results().begin(), block->results().end()));
}

void Editor::remove_output(Node* node, size_t index) {
  const auto remove_input = [&](Node* user, size_t position) {
    touch(user->input(position)->node());
    user->remove_input(position);
  };
  const auto remove_var = [&](Node* definition, size_t position) {
    aliases_.remove_value(definition->output(position));
    definition->remove_output(position);
  };
  const bool is_loop = node->is(NodeKind::loop);
  remove_var(node, index);
  for (const Block* block : node->blocks())
    remove_input(block->tail(), is_loop ? index + 1 : index);
  if (is_loop) {
    remove_input(node, index + 2);
    remove_var(node->block()->head(), index + 1);
  } else {
    aliases_.update_node(node);
  }
}

void Editor::set_fact(Var* var, Fact fact) {
  var->set_fact(std::move(fact));
  touch_users(var);
}

bool Editor::is_in_scope(const Fact& fact, const Node* node) const {
  std::vector<const Symbol*> symbols;
  collect_symbols(fact, symbols);
  return std::ranges::all_of(symbols, [&](const Symbol* symbol) {
    const auto binder = binders_.find(symbol);
    return binder != binders_.end() && binder->second->parent() != nullptr &&
           binder->second->dominates(node);
  });
}

void Editor::touch(Node* node) {
  if (node->parent() == nullptr) return;
  if (!node->is(NodeKind::parameters)) {
    worklist_.insert(node);
  } else if (node->owner() != nullptr) {
    worklist_.insert(node->owner());
  }
}

Node* Editor::next_touched() {
  count_step();
  return worklist_.take();
}

void Editor::count_step() {
  constexpr uint32_t steps_between_polls = 256;
  if (poll_ && ++steps_ % steps_between_polls == 0) poll_();
}

void Editor::touch_users(const Var* var) {
  for (const Use& use : var->uses()) {
    touch(use.node);
    // A list has no fact of its own, but those who read it see its items'.
    if (use.node->is(NodeKind::make_list)) touch_users(use.node->output());
  }
}

}  // namespace relight
