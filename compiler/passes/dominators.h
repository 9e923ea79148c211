#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

/// Nodes of one sort that a walk in program order has met, each dominating the next.
class Dominators {
 public:
  /// The nearest of them that still exists and dominates `node`, or null. Then `node` joins them.
  Node* find_or_add(Node* node) {
    while (!nodes_.empty() &&
           (nodes_.back()->parent() == nullptr || !nodes_.back()->dominates(node))) {
      nodes_.pop_back();
    }
    Node* nearest = nodes_.empty() ? nullptr : nodes_.back();
    nodes_.push_back(node);
    return nearest;
  }

 private:
  std::vector<Node*> nodes_;
};

}  // namespace relight
