#pragma once

#include <vector>

#include "compiler/passes/assertions.h"

namespace relight {

/// Nodes of one sort that a walk in program order has met, each dominating the next.
class Dominators {
 public:
  /// Returns the nearest of these nodes that still exists and dominates `node`, or null. Then
  /// `node` joins them.
  Node* find_or_add(Node* node) {
    while (!nodes_.empty() && (is_gone(nodes_.back()) || !nodes_.back()->dominates(node))) {
      nodes_.pop_back();
    }
    Node* nearest = nodes_.empty() ? nullptr : nodes_.back();
    nodes_.push_back(node);
    return nearest;
  }

 private:
  static bool is_gone(const Node* node) { return node->parent() == nullptr || is_assertion(node); }

  std::vector<Node*> nodes_;
};

}  // namespace relight
