#pragma once

// The IR: SSA with structured control flow. A graph owns all its parts until it is destroyed, so a
// pointer to an erased node stays safe to test.

#include <concepts>
#include <cstdint>
#include <deque>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/attributes.h"
#include "compiler/ir/source.h"
#include "runtime/operator/operator.h"

namespace relight {

class Block;
class Graph;
class Node;
struct Speculation;

enum class NodeKind : uint8_t {
  /// Stands first in each block. Its outputs are the block's parameters.
  parameters,
  /// Stands last in each block. Its inputs are the block's results.
  results,
  /// `() -> value`, from a `Value` attribute.
  constant,
  /// `() -> value` that no path reads.
  uninitialized,
  /// Calls `op()`, with one input for each argument and one output for each result.
  call,
  /// `(condition) -> results`, with a then-block and an else-block.
  branch,
  /// `(trip limit, condition, carried...) -> carried...`, with a block
  /// `(counter, carried...) -> (condition, carried...)`.
  loop,
  make_tuple,
  unpack_tuple,
  make_list,
  /// Fails unless the list has as many items as there are outputs.
  unpack_list,
  /// `(key, value, key, value...) -> dict`.
  make_dict,
  /// `() -> object` of the output's type, with `None` in each slot.
  make_object,
  /// `(object) -> value`, with the attribute's name as a string attribute.
  get_attribute,
  /// `(object, value) -> ()`, with the attribute's name as a string attribute.
  set_attribute,
  /// `(value) -> value` under another static type.
  cast,
  /// `(value) -> bool`, with a `TypePtr` attribute.
  is_instance,

  /// `(live values...) -> ()`, with a `Resume` attribute. Does nothing.
  resume_point,
  /// `(value) -> value`. The interpreter records the value; the optimizer reads a `Guess` here.
  profile,
  /// `(checked...) -> the same, with a fact`, with a `Check` attribute. Only `Matches` has an
  /// output.
  guard,
  /// A guard bound to a resume point, with an `Exit` attribute. Its block runs if the check fails,
  /// and gives the values that are live at the resume point.
  bail_out,
  /// `() -> int`: the expression that is its output's fact.
  evaluate,
  /// `(tensor) -> view` with the layout that is its output's fact.
  view,
  /// `(tensor, offset) -> number`: the element that lies so far past the tensor's first.
  element,
  /// `() -> tensors`: the results of its block, computed by generated kernels. A block of
  /// groups is a *chain*, which runs strip by strip.
  fusion_group,
};

struct Use {
  Node* node;
  uint32_t index;
};

/// A value in SSA form.
class Var {
 public:
  Var(Node* node, uint32_t id, TypePtr static_type);

  /// Ids are dense within the graph, and so fit to index side tables.
  uint32_t id() const { return id_; }
  Node* node() const { return node_; }
  /// The position among its node's outputs.
  size_t index() const;
  /// The uses are in no particular order.
  const std::vector<Use>& uses() const { return uses_; }
  void replace_uses_with(Var* other);

  /// The value, if a `constant` node defines it.
  const Value* constant() const;
  /// `Unknown`, a `SymInt` or a `SymLayout`.
  const Fact& fact() const;
  void set_fact(Fact known);
  const SymLayout* layout() const { return std::get_if<SymLayout>(fact_.get()); }
  bool has_fact() const { return fact_ != nullptr && !std::holds_alternative<Unknown>(*fact_); }

  TypePtr type;
  /// A name for people to read, which need not be unique.
  std::string name;

 private:
  friend class Node;

  Node* node_;
  uint32_t id_;
  std::vector<Use> uses_;
  /// A fact is several times as large as the rest, and most variables never get one.
  std::unique_ptr<Fact> fact_;
};

class Node {
 public:
  /// The site of a node that has no counterpart in the baseline graph.
  static constexpr uint32_t no_site = UINT32_MAX;

  Node(Graph& graph, uint32_t id, NodeKind kind, const Operator* op);

  Graph& graph() const { return graph_; }
  uint32_t id() const { return id_; }
  NodeKind kind() const { return kind_; }
  bool is(NodeKind kind) const { return kind_ == kind; }
  /// The operator of a `call`, or null for any other node.
  const Operator* op() const { return op_; }
  bool has_form(Form form) const { return op_ != nullptr && op_->form == form; }
  /// The name in the text form, such as `aten::add` or `prim::If`.
  std::string_view name() const;

  std::span<Var* const> inputs() const { return as_span(inputs_); }
  Var* input(size_t index = 0) const { return inputs_[index]; }
  void add_input(Var* input);
  void set_input(size_t index, Var* input);
  void remove_input(size_t index);

  std::span<Var* const> outputs() const { return as_span(outputs_); }
  Var* output(size_t index = 0) const { return outputs_[index]; }
  Var* add_output(TypePtr type);
  /// The output must have no uses.
  void remove_output(size_t index);
  bool has_uses() const;

  std::span<Block* const> blocks() const { return as_span(blocks_); }
  Block* block(size_t index = 0) const { return blocks_[index]; }
  Block* add_block();

  template <class T>
  const T& get() const {
    return std::get<T>(attribute);
  }

  /// The check of a `guard` or a `bail_out`, or null unless it is a `T`.
  template <class T>
  const T* check() const {
    const auto* exit = std::get_if<Exit>(&attribute);
    return std::get_if<T>(exit != nullptr ? &exit->check : std::get_if<Check>(&attribute));
  }

  /// The node's block, which is null until it is inserted and once it is erased.
  Block* parent() const { return parent_; }
  /// The node that owns its block, which is null at the top.
  Node* owner() const;
  Node* previous() const { return previous_; }
  Node* next() const { return next_; }

  /// Inserts or moves the node.
  void move_before(Node* anchor);
  /// Unlinks the node and drops its uses and those in its blocks. Its outputs have no uses.
  void erase();

  /// Compares by the order of the printed text, where a node comes before those in its blocks.
  bool is_before(const Node* other) const;
  /// Whether the node has finished on every path to `other`.
  bool dominates(const Node* other) const;
  /// The node itself or the one around it that stands directly in `block`, if any.
  Node* ancestor_in(const Block* block);

  Attribute attribute;
  LocationPtr location;
  /// Its entry in the profile, which every copy of a baseline node shares.
  uint32_t site = no_site;
  /// A guard made for this site failed although the profile suggested it. So the site's sizes are
  /// not taken to equal any others, and its guards stay where they are.
  bool is_blamed = false;

 private:
  friend class Block;

  void unlink();
  void take_position();
  void drop_use(size_t index);

  Graph& graph_;
  uint32_t id_;
  NodeKind kind_;
  const Operator* op_;
  SmallVector<Var*, 3> inputs_;
  /// Where each input lists this use, so that dropping one takes constant time.
  SmallVector<uint32_t, 3> use_positions_;
  SmallVector<Var*, 1> outputs_;
  SmallVector<Block*, 2> blocks_;
  Block* parent_ = nullptr;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  /// Rises along the block, with gaps for insertions.
  uint64_t position_ = 0;
};

struct ProgramOrder {
  bool operator()(const Node* a, const Node* b) const { return a->is_before(b); }
};

class Block {
 public:
  Block(Graph& graph, Node* owner);

  Node* owner() const { return owner_; }
  int depth() const;
  Node* head() const { return head_; }
  Node* tail() const { return tail_; }

  std::span<Var* const> parameters() const { return head_->outputs(); }
  Var* add_parameter(TypePtr type) { return head_->add_output(std::move(type)); }
  std::span<Var* const> results() const { return tail_->inputs(); }
  void add_result(Var* result) { tail_->add_input(result); }

  /// The nodes between head and tail as they are now, so that a loop over them may edit the block.
  std::vector<Node*> nodes() const;
  /// A snapshot of the block's nodes and those of nested blocks, in the order of the printed text.
  std::vector<Node*> nodes_recursively() const;
  bool empty() const { return head_->next() == tail_; }

 private:
  Node* owner_;
  Node* head_;
  Node* tail_;
};

class Graph {
 public:
  Graph();
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Block* body() const { return body_; }

  /// A node that is in no block yet. `Builder` is the usual way to make one.
  Node* create(NodeKind kind, const Operator* op = nullptr);

  /// Starts again with an empty body, and returns the old one. That lives as long as the pointer.
  std::shared_ptr<const Block> take_body();
  /// Starts again with an empty body, no symbols and no findings about them.
  void clear();

  /// Every id of a variable or a node is below its count.
  size_t var_count() const { return parts_->vars.size(); }
  size_t node_count() const { return parts_->nodes.size(); }

  /// The symbols, which the code that is compiled from the graph shares.
  const std::shared_ptr<SymbolTable>& symbols() const { return symbols_; }
  Speculation& speculation() const { return *speculation_; }

 private:
  friend class Node;

  struct Parts {
    /// Keeps nodes in the order of their making, in which passes mostly walk them.
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::deque<Node> nodes{&arena};
    std::pmr::deque<Var> vars{&arena};
    std::pmr::deque<Block> blocks{&arena};
  };

  std::shared_ptr<Parts> parts_ = std::make_shared<Parts>();
  std::shared_ptr<SymbolTable> symbols_ = std::make_shared<SymbolTable>();
  std::unique_ptr<Speculation> speculation_;
  Block* body_;
};

/// Visits the block's nodes, heads, tails and nested ones included, in the order of the text.
template <class Visit>
void for_each_within(const Block* block, const Visit& visit) {
  for (Node* node = block->head(); node != nullptr; node = node->next()) {
    visit(node);
    for (const Block* nested : node->blocks()) for_each_within(nested, visit);
  }
}

/// Visits a node, and then all that is in its blocks.
template <std::convertible_to<const Node*> NodePointer, class Visit>
void for_each_within(NodePointer node, const Visit& visit) {
  visit(node);
  for (const Block* nested : node->blocks()) for_each_within(nested, visit);
}

/// The name of a kind other than `call` in the text form.
std::string_view kind_name(NodeKind kind);

}  // namespace relight
