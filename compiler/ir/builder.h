#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

namespace relight {

/// Variables in a row, from a braced list, a vector or a span. It owns nothing, and so is only for
/// parameters.
class Vars : public std::span<Var* const> {
 public:
  Vars() = default;
  Vars(std::span<Var* const> vars) : span(vars) {}
  Vars(const std::vector<Var*>& vars) : span(vars) {}
  Vars(std::initializer_list<Var*> vars) : span(vars.begin(), vars.size()) {}
};

/// Makes nodes, one after another, in front of an anchor.
class Builder {
 public:
  /// New nodes take the anchor's location.
  explicit Builder(Node* before) : location(before->location), anchor_(before) {}
  /// Appends to the block.
  explicit Builder(Block* block) : Builder(block->tail()) {}

  Node* anchor() const { return anchor_; }
  Graph& graph() const { return anchor_->graph(); }

  /// A node without outputs so far.
  Node* node(NodeKind kind, Vars inputs = {}, Attribute attribute = {});
  /// A node with one output, which is returned.
  Var* value(NodeKind kind, Vars inputs, TypePtr type, Attribute attribute = {});
  /// The type is the value's own unless one is given.
  Var* constant(Value constant_value, TypePtr type = nullptr);
  /// `arguments` is complete. The outputs have the schema's result types, which the caller must
  /// replace if they have type variables.
  Node* call(const Operator& op, Vars arguments);
  /// Calls the built-in operator with this qualified name, filling in trailing defaults, and
  /// returns its one result.
  Var* call(std::string_view qualified_name, Vars arguments);
  Var* tuple(Vars items);

  LocationPtr location;

 private:
  friend class Cloner;

  Node* insert(NodeKind kind, const Operator* op, Vars inputs);

  Node* anchor_;
};

/// Copies nodes within a graph or between graphs.
class Cloner {
 public:
  /// How the copies tell where they came from.
  enum class Locations : uint8_t {
    keep,
    /// A copy keeps its location, as if called from the builder's.
    inlined,
    /// A copy gets the builder's location alone, which suits code that the user did not write.
    replace,
  };

  explicit Cloner(Locations locations = Locations::keep) : locations_(locations) {}

  void map(const Var* original, Var* copy) { copies_[original] = copy; }
  void map(Vars originals, Vars copies);
  /// A variable without a copy stands for itself within its own graph. In another graph only a
  /// constant may lack one, and is copied to the top.
  Var* lookup(Var* original, Graph& target);
  std::vector<Var*> lookup(Vars originals, Graph& target);

  /// Copies the nodes of a block whose parameters are mapped, and returns its results.
  using NodeCopier = std::function<std::vector<Var*>(const Block*, Builder&)>;
  /// `copy_nodes` fills the node's blocks. Without it they are copied whole.
  Node* clone(const Node* node, Builder& builder, const NodeCopier& copy_nodes = nullptr);
  /// Copies the nodes of `block` with `arguments` for its parameters, and returns its results.
  std::vector<Var*> inline_block(const Block* block, Vars arguments, Builder& builder);
  /// Copies `block`, parameters and results included, into the builder's empty block.
  void clone_block(const Block* block, Builder& builder, const NodeCopier& copy_nodes = nullptr);

 private:
  void clone_outputs(const Node* original, Node* copy);
  LocationPtr relocate(const LocationPtr& original, const LocationPtr& call_site);

  Locations locations_;
  std::unordered_map<const Var*, Var*> copies_;
  std::unordered_map<const Location*, LocationPtr> inlined_locations_;
};

/// Copies a graph that has no symbols yet into an empty one.
void copy_graph(const Graph& graph, Graph& empty);
/// Frees the graph's erased nodes. All others are replaced by copies.
void compact_graph(Graph& graph);
/// A copy of a graph that has no symbols yet.
std::unique_ptr<Graph> clone_graph(const Graph& graph);

}  // namespace relight
