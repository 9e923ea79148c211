#include "compiler/deopt/bind_guards.h"

#include <stdexcept>

#include "compiler/analysis/effects.h"

namespace relight {
namespace {

/// Whether the value, or the tensor that it is a view of, is made behind the resume point.
bool is_made_behind(const Var* value, const Node* point) {
  const Node* maker = value->node();
  if (maker->is(NodeKind::guard)) return is_made_behind(maker->input(value->index()), point);
  if (maker->is(NodeKind::make_list) || maker->is(NodeKind::make_dict) ||
      maker->is(NodeKind::make_object))
    return point->dominates(maker);
  if (maker->op() == nullptr) return false;
  const Schema& schema = maker->op()->schema;
  const Parameter& result = schema.results[value->index()];
  if (result.alias_set != 0) {
    return result.alias_set == schema.arguments.front().alias_set &&
           (result.is_written || result.type->is(Type::Kind::tensor)) &&
           is_made_behind(maker->input(0), point);
  }
  const bool is_fresh = result.type->is(Type::Kind::list) || result.type->is(Type::Kind::dict) ||
                        (value->type->is(Type::Kind::tensor) && maker->op()->computes_tensor());
  return is_fresh && point->dominates(maker);
}

/// The resume point that is in force, or null.
struct Point {
  Node* node = nullptr;
  /// Whether anything has been written since. A later point then saves repeating that.
  bool is_stale = true;
};

/// Calls `visit(node, point)` for guards and resume points, with the point before each. Returns the
/// one after the block. `visit` may erase a guard, and a resume point that another makes needless.
template <class Visit>
Point walk(const Block* block, Point point, const Visit& visit) {
  for (Node* node : block->nodes()) {
    if (node->is(NodeKind::resume_point) || node->is(NodeKind::guard)) {
      const bool takes_over = point.is_stale && node->is(NodeKind::resume_point);
      visit(node, point);
      if (takes_over) point = {node, false};
    } else if (node->is(NodeKind::branch)) {
      const Point first = walk(node->block(0), point, visit);
      const Point second = walk(node->block(1), point, visit);
      point.is_stale = first.is_stale || second.is_stale;
      if (first.node != point.node || second.node != point.node) point = {};
    } else if (node->is(NodeKind::loop)) {
      walk(node->block(), {}, visit);
      point = {};
    } else if (has_own_effect(node)) {
      point = {can_be_ignored(node, point.node) ? point.node : nullptr};
    }
  }
  return point;
}

void require_resume_point(const Node* node, Point point) {
  if (node->is(NodeKind::guard) && point.node == nullptr) {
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
      bail_out->add_output(output->type)->set_fact(output->fact());
    return std::vector(bail_out->outputs().begin(), bail_out->outputs().end());
  });
}

}  // namespace

bool can_be_ignored(const Node* node, const Node* point) {
  if (point == nullptr) return false;
  if (node->is(NodeKind::set_attribute)) return is_made_behind(node->input(0), point);
  // Nothing runs behind an error.
  if (node->op()->traits.has_side_effects) return node->op()->traits.raises;
  for (size_t index = 0; const Parameter& parameter : node->op()->schema.arguments) {
    if (parameter.is_written &&
        (parameter.writes_items() || !is_made_behind(node->input(index), point)))
      return false;
    ++index;
  }
  return true;
}

void prune_resume_points(Editor& editor) {
  walk(editor.graph().body(), {}, [&](Node* node, Point point) {
    if (node->is(NodeKind::resume_point) && !point.is_stale) editor.erase(node);
  });
}

void bind_guards(Editor& editor) {
  std::vector<Node*> points;
  walk(editor.graph().body(), {}, [&](Node* node, Point point) {
    require_resume_point(node, point);
    if (node->is(NodeKind::guard)) {
      bind(editor, node, point.node);
    } else {
      points.push_back(node);
    }
  });
  for (Node* point : points) editor.erase(point);
}

void verify_resume_points(const Graph& graph) { walk(graph.body(), {}, require_resume_point); }

}  // namespace relight
