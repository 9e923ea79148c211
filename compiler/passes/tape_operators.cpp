#include "compiler/passes/tape_operators.h"

#include <algorithm>

#include "compiler/ir/builder.h"

namespace relight {
namespace {

std::vector<Node*> tape_operators(const Graph& graph) {
  std::vector<Node*> found;
  for_each_within(graph.body(), [&](Node* node) {
    if (uses_tape(node)) found.push_back(node);
  });
  return found;
}

}  // namespace

bool uses_tape(const Graph& graph) { return !tape_operators(graph).empty(); }

bool remove_needless_tape_operators(Graph& graph) {
  const std::vector<Node*> nodes = tape_operators(graph);
  if (std::ranges::any_of(nodes, [](const Node* node) { return node->op()->traits.needs_tape; }))
    return false;
  for (Node* node : nodes) {
    // Each question has the answer "no", and each mark gives back its tensor.
    for (Var* output : node->outputs()) {
      output->replace_uses_with(
          output->type->is(Type::Kind::boolean) ? Builder(node).constant(false) : node->input(0));
    }
    node->erase();
  }
  return !nodes.empty();
}

}  // namespace relight
