#pragma once

#include <functional>
#include <type_traits>
#include <unordered_map>

#include "compiler/analysis/alias_db.h"
#include "compiler/ir/builder.h"
#include "compiler/passes/node_queue.h"
#include "compiler/target/target.h"

namespace relight {

/// The way in which passes change a graph. Each edit updates the alias database, and notes the
/// nodes that deserve another look. Constants are kept at the top, where they dominate everything.
class Editor {
 public:
  /// Calls `poll` now and then between edits. It may throw to abandon the graph.
  explicit Editor(Graph& graph, Target target = {}, std::function<void()> poll = {});

  Graph& graph() const { return graph_; }
  /// What the graph is being optimized for. The baseline's rules do not ask.
  const Target& target() const { return target_; }
  const AliasDb& aliases() const { return aliases_; }

  /// Lets `build(Builder&)` make nodes in front of `anchor`, and returns what it does. The nodes
  /// take the anchor's location, and its site unless they have one.
  template <class Build>
  auto insert(Node* anchor, Build build) {
    const Node* before = anchor->previous();
    Builder builder(anchor);
    if constexpr (std::is_void_v<std::invoke_result_t<Build, Builder&>>) {
      build(builder);
      adopt(before, anchor);
    } else {
      auto result = build(builder);
      adopt(before, anchor);
      return result;
    }
  }

  void set_input(Node* node, size_t index, Var* input);
  void add_input(Node* node, Var* input);
  void replace(Var* original, Var* replacement);
  /// Replaces each output, and erases the node.
  void replace(Node* node, Vars replacements);
  /// Replaces the node by what `build(Builder&)` makes in its place: one variable, or a vector of
  /// them.
  template <class Build>
  void rebuild(Node* node, Build build) {
    replace(node, std::vector<Var*>{insert(node, build)});
  }
  /// The node's outputs must have no uses.
  void erase(Node* node);
  /// The node must write nothing.
  void move_before(Node* node, Node* anchor);
  /// Puts one of a branch's blocks in its place.
  void inline_block(Node* branch, Block* block);
  /// Removes an unused output of a branch or a loop, with all that feeds it.
  void remove_output(Node* node, size_t index);
  void set_fact(Var* var, Fact fact);

  /// Whether guards have bound all the fact's symbols when `node` runs.
  bool is_in_scope(const Fact& fact, const Node* node) const;

  /// The worklist. `next_touched` takes the node that comes first, and gives null at the end.
  void touch(Node* node);
  void touch_all() { worklist_.start(graph_); }
  /// Keeps a worklist of only what is touched from now on, until that has run out.
  void note_touches() { worklist_.start(); }
  Node* next_touched();

 private:
  void adopt(const Node* before, const Node* anchor);
  void note(Node* node, const Node* anchor);
  void touch_users(const Var* var);
  void count_step();

  Graph& graph_;
  Target target_;
  AliasDb aliases_;
  NodeQueue worklist_;
  std::unordered_map<const Symbol*, const Node*> binders_;
  std::function<void()> poll_;
  uint32_t steps_ = 0;
};

}  // namespace relight
