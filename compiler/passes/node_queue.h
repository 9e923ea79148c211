#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

/// The nodes that await a look, in program order. Only those that join after the start are sorted,
/// so the cost for each node does not grow with the graph.
class NodeQueue {
 public:
  /// Queues every node but the heads of blocks.
  void start(const Graph& graph);
  /// Starts with no node.
  void start() { is_running_ = true; }
  /// Does nothing before the start, or once the queue has run out.
  void insert(Node* node);
  /// Must be called before the node moves or is erased. Returns whether it was queued.
  bool erase(Node* node);
  /// Takes the node that comes first, and gives null at the end.
  Node* take();

 private:
  enum class Place : uint8_t { nowhere, initial, joined };

  Place& place(const Node* node);

  bool is_running_ = false;
  /// The nodes that were queued at the start, in reverse order. An entry counts only while its
  /// node's place is `initial`.
  std::vector<Node*> initial_;
  std::set<Node*, ProgramOrder> joined_;
  /// The place of each node, by its id.
  std::vector<Place> places_;
};

}  // namespace relight
