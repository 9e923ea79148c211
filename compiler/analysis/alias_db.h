#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/analysis/points_to.h"
#include "compiler/analysis/write_index.h"

namespace relight {

/// Which values may share memory, and who writes it. Built once for a compilation and then updated
/// in place, at a cost that depends on the edit and not on the graph. Passes edit through `Editor`,
/// which makes the calls below.
///
/// Every answer errs on the safe side, and ignores the order of nodes unless it is given some.
class AliasDb {
 public:
  explicit AliasDb(const Graph& graph) : AliasDb(graph, {}) {}

  /// Whether `a` may be `b`, overlap it, or be among what `b` holds.
  bool may_alias(const Var* a, const Var* b) const;
  /// Whether the value is, or may hold, anything that can be written.
  bool refers_to_memory(const Var* var) const { return !points_to_[var->id()].empty(); }
  /// Whether the value is memory that its own node allocates, and nothing else.
  bool is_fresh(const Var* var) const;
  /// Whether its node allocates the value, be it a container of what existed before.
  bool is_allocated(const Var* var) const;
  /// Whether the value itself is sure to be memory that the graph has allocated.
  bool is_local(const Var* var) const;
  /// Whether the graph may write the value, or the baseline may after an exit.
  bool has_writers(const Var* var) const;
  /// Whether the value may outlive the call, be reached through an attribute or a container, or be
  /// inspected.
  bool escapes(const Var* var) const;
  /// Whether the value, or anything that it holds, has writers or escapes.
  bool is_exposed(const Var* var) const;
  bool may_be_reshaped(const Var* var) const;
  /// Whether calls read the value and its views without inspecting them, and no container, exit or
  /// result keeps them.
  bool is_only_read(const Var* var) const;
  /// Whether this use is a call that reads its operand without inspecting or keeping it.
  bool only_reads(Use use) const;
  /// Whether nobody could tell if `other`, which has the same contents, stood for the fresh value.
  bool may_stand_for(const Var* other, const Var* fresh) const;

  /// How far into a value a question reaches.
  enum class Depth : uint8_t { itself, with_contents };

  /// Whether a write may come between `first` and a later arrival at `last`, which it dominates.
  bool is_written_between(const Var* var, const Node* first, const Node* last,
                          Depth depth = Depth::with_contents) const;
  /// Whether anything that existed before the call may be written between `first` and `last`.
  bool is_outside_written_between(const Node* first, const Node* last) const;

  /// Whether a node without blocks writes nothing, and would read the same in front of `anchor` in
  /// its own block. Its operands and users may have to move with it.
  bool can_move_before(const Node* node, const Node* anchor) const;

  /// Gives the outputs of a new node, and of the nodes in its blocks, their entries: a fresh
  /// location, or a copy of an operand's aliasing, as the node's kind or schema says.
  void add_node(const Node* node);
  /// Must be called after an operand that was `before` has been replaced.
  void update_input(const Node* node, size_t index, const Var* before);
  /// Must be called after a node that is no holder has gained or lost operands. Updates all that
  /// derives its aliasing from the node.
  void update_node(const Node* node);
  /// Must be called before a node, with those in its blocks, is erased.
  void remove_node(const Node* node);
  /// Must be called before an output is removed from its node.
  void remove_value(const Var* var);

  /// Throws `std::logic_error` if a value has no entry, an entry has no value, or a database built
  /// afresh would know of sharing or of an effect that this one does not.
  void lint() const;

 private:
  using Nodes = std::unordered_set<const Node*>;

  /// How many operands of holders a variable is, by their fates.
  struct Holds {
    int escapes = 0;
    int exposures = 0;

    bool operator==(const Holds&) const = default;
  };

  AliasDb(const Graph& graph, Nodes widened);

  void set_locations(const Var* var, MemoryLocations locations);
  void count_hold(const Var* var, Fate fate, int sign);
  void count_holds(const Node* node, int sign);

  MemoryEffects effects_of(const Node* node) const;
  /// These two return whether the entry of an output changed.
  bool analyze(const Node* node, bool from_scratch);
  bool analyze_outputs(const Node* node);
  void analyze_block(const Block* block, bool from_scratch);
  void forget_loop_carried(const Var* var);

  bool is_written_between(const MemoryLocations& locations, const Node* first,
                          const Node* last) const;
  bool overlap(const MemoryLocations& a, const MemoryLocations& b) const;

  const Graph& graph_;
  std::vector<MemoryLocations> points_to_;
  std::vector<bool> has_entry_;
  std::vector<Holds> holds_;
  /// The loops that have carried the location of each variable that allocates.
  std::unordered_map<const Var*, Nodes> carriers_;
  /// Branches whose results had too many locations. They let those escape and give wildcards, so
  /// that sets do not grow along a row of branches. Staying so keeps later edits local.
  Nodes widened_;
  WriteIndex writes_;
};

}  // namespace relight
