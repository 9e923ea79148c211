#include "interpreter/bytecode/lifetimes.h"

namespace relight {

const Var* holder(const Var* var) {
  const auto passes_on = [](const Node* node) {
    return node->is(NodeKind::cast) || node->is(NodeKind::profile) || node->is(NodeKind::bail_out);
  };
  while (passes_on(var->node())) var = var->node()->input();
  return var;
}

Lifetimes::Lifetimes(const Graph& graph)
    : dying_at(graph.node_count()), is_used_inside(graph.var_count()) {
  struct LastUse {
    const Var* var = nullptr;
    const Node* node = nullptr;
  };
  std::vector<LastUse> last_uses(graph.var_count());
  for_each_within(graph.body(), [&](Node* node) {
    for (const Var* input : node->inputs()) {
      LastUse& last = last_uses[holder(input)->id()];
      if (last.var == nullptr) continue;
      last.node = node->ancestor_in(last.var->node()->parent());
      is_used_inside[last.var->id()] = last.node != node;
    }
    if (node->is(NodeKind::constant) || node->is(NodeKind::uninitialized)) return;
    for (const Var* output : node->outputs()) {
      if (holder(output) == output) last_uses[output->id()] = {output, node};
    }
  });
  for (const auto& [var, node] : last_uses) {
    if (var != nullptr) dying_at[node->id()].push_back(var);
  }
}

}  // namespace relight
