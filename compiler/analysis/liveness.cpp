#include "compiler/analysis/liveness.h"

#include <set>

namespace relight {
namespace {

struct ById {
  bool operator()(const Var* a, const Var* b) const { return a->id() < b->id(); }
};
using Live = std::set<Var*, ById>;

void add_use(Live& live, Var* var) {
  const Node* definition = var->node();
  if (!definition->is(NodeKind::constant) && !definition->is(NodeKind::uninitialized)) {
    live.insert(var);
  }
}

/// What a later iteration needs: all that the body uses from outside it, and the means to count.
void add_loop_state(Live& live, const Node* loop) {
  for_each_within(loop->block(), [&](const Node* node) {
    for (Var* input : node->inputs()) {
      if (input->node()->is_before(loop)) add_use(live, input);
    }
  });
  add_use(live, loop->input(0));
  add_use(live, loop->block()->parameters().front());
}

class Liveness {
 public:
  /// Turns what is live after the block into what is live before it.
  void walk(const Block* block, Live& live) {
    for (const Node* node = block->tail(); node != nullptr; node = node->previous()) {
      for (Var* output : node->outputs()) live.erase(output);
      if (node->is(NodeKind::resume_point)) {
        at_points[node].assign(live.begin(), live.end());
      } else if (node->is(NodeKind::branch)) {
        Live in_else = live;
        walk(node->block(0), live);
        walk(node->block(1), in_else);
        live.merge(in_else);
      } else if (node->is(NodeKind::loop)) {
        add_loop_state(live, node);
        walk(node->block(), live);
      }
      for (Var* input : node->inputs()) add_use(live, input);
    }
  }

  std::unordered_map<const Node*, std::vector<Var*>> at_points;
};

}  // namespace

std::unordered_map<const Node*, std::vector<Var*>> live_at_resume_points(const Graph& graph) {
  Liveness liveness;
  Live live;
  liveness.walk(graph.body(), live);
  return std::move(liveness.at_points);
}

}  // namespace relight
