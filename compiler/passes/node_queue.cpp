#include "compiler/passes/node_queue.h"

#include <algorithm>
#include <utility>

namespace relight {

NodeQueue::Place& NodeQueue::place(const Node* node) {
  if (node->id() >= places_.size()) places_.resize(node->graph().node_count());
  return places_[node->id()];
}

void NodeQueue::start(const Graph& graph) {
  is_running_ = true;
  for_each_within(graph.body(), [&](Node* node) {
    if (node->is(NodeKind::parameters)) return;
    initial_.push_back(node);
    place(node) = Place::initial;
  });
  std::ranges::reverse(initial_);
}

void NodeQueue::insert(Node* node) {
  if (!is_running_ || place(node) != Place::nowhere) return;
  place(node) = Place::joined;
  joined_.insert(node);
}

bool NodeQueue::erase(Node* node) {
  const Place before = std::exchange(place(node), Place::nowhere);
  if (before == Place::joined) joined_.erase(node);
  return before != Place::nowhere;
}

Node* NodeQueue::take() {
  while (!initial_.empty() && place(initial_.back()) != Place::initial) initial_.pop_back();
  Node* first = initial_.empty() ? nullptr : initial_.back();
  if (!joined_.empty() && (first == nullptr || (*joined_.begin())->is_before(first))) {
    first = *joined_.begin();
  }
  is_running_ = first != nullptr;
  if (is_running_) erase(first);
  return first;
}

}  // namespace relight
