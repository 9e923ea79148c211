#include "compiler/deopt/bind_guards.h"

#include <stdexcept>

#include "compiler/analysis/effects.h"

namespace relight {
namespace {

/// Calls `visit(node, point)` for guards and resume points, with the resume point that is in force
/// before each, or null. Returns the one in force after the block. `visit` may erase a guard, and a
/// resume point that another makes needless.
template <class Visit>
Node* walk(const Block* block, Node* point, const Visit& visit) {
  for (Node* node : block->nodes()) {
    if (node->is(NodeKind::resume_point) || node->is(NodeKind::guard)) {
      visit(node, point);
      if (point == nullptr && node->is(NodeKind::resume_point)) point = node;
    } else if (node->is(NodeKind::branch)) {
      const bool then_keeps = walk(node->block(0), point, visit) == point;
      const bool else_keeps = walk(node->block(1), point, visit) == point;
      if (!then_keeps || !else_keeps) point = nullptr;
    } else if (node->is(NodeKind::loop)) {
      walk(node->block(), nullptr, visit);
      point = nullptr;
    } else if (has_own_effect(node)) {
      point = nullptr;
    }
  }
  return point;
}

void require_resume_point(const Node* node, const Node* point) {
  if (node->is(NodeKind::guard) && point == nullptr) {
    throw std::logic_error("a guard has no resume point");
  }
}

void bind(Editor& editor, Node* guard, const Node* point) {
  editor.rebuild(guard, [&](Builder& builder) {
    Node* bail_out = builder.node(NodeKind::bail_out, guard->inputs(),
                                  Exit{guard->get<Check>(), point->get<Resume>()});
    Block* exit = bail_out->add_block();
    for (Var* live : point->inputs()) exit->add_result(live);
    for (const Var* output : guard->outputs())
      bail_out->add_output(output->type)->fact = output->fact;
    return std::vector(bail_out->outputs().begin(), bail_out->outputs().end());
  });
}

}  // namespace

void prune_resume_points(Editor& editor) {
  walk(editor.graph().body(), nullptr, [&](Node* node, const Node* point) {
    if (node->is(NodeKind::resume_point) && point != nullptr) editor.erase(node);
  });
}

void bind_guards(Editor& editor) {
  std::vector<Node*> points;
  walk(editor.graph().body(), nullptr, [&](Node* node, const Node* point) {
    require_resume_point(node, point);
    if (node->is(NodeKind::guard)) {
      bind(editor, node, point);
    } else {
      points.push_back(node);
    }
  });
  for (Node* point : points) editor.erase(point);
}

void verify_resume_points(const Graph& graph) { walk(graph.body(), nullptr, require_resume_point); }

}  // namespace relight
