#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "compiler/analysis/fusion_group.h"
#include "compiler/target/target.h"

namespace relight {

using Nodes = std::set<Node*, ProgramOrder>;

/// Whether the node has a layout, cannot fail, and can be computed for any one element of its
/// result.
bool is_fusible_computation(const Node* node);
/// Whether the node is a concatenation whose list is made in its block, and for it alone.
bool is_fusible_concatenation(const Node* node);
bool is_fusible_padding(const Node* node);
bool is_fusible_in_order(const Node* node, const Target& target);
bool is_list_of_parts(const Node* node);
bool is_fusible_write(const Node* node);
/// Whether a kernel can read through the view without its base being stored.
bool is_transparent_view(const Node* node);
/// Whether some use needs the value in memory, however the rest is fused.
bool must_be_stored(const Var* var);

/// The nodes of a block that fusion has put off, and its cost model: which operands of a further
/// node must, or had better, be stored before that joins them.
class DeferredValues {
 public:
  explicit DeferredValues(const Target& target) : target_(target) {}

  Nodes nodes;

  bool contains(const Var* var) const {
    return var->node()->parent() != nullptr && nodes.contains(var->node());
  }
  RowFinder row_finder() const;

  /// Whether the deferred nodes are as many, or would make as much code, as one kernel should have.
  bool is_full() const;

  /// A value to store before `node` joins, or null once there is none.
  const Var* next_to_store(const Node* node) const;

  /// The deferred nodes that the roots depend on, with the roots and the views in between.
  Nodes closure(const Nodes& roots) const;
  /// The cores among the deferred nodes that the value depends on.
  Nodes cores_behind(const Var* var) const;

 private:
  struct Work {
    /// The number of copies of operators in a kernel's body.
    int64_t operators = 0;
    /// The operators times the elements that each is computed for.
    double total = 0;
    bool reads_memory = false;
  };

  bool is_read_in_place(const Var* var) const;
  const Var* for_epilogue(const Node* node) const;
  bool may_share_loops(const Nodes& cores, const Var* other) const;
  bool repeats_a_core(const Var* view) const;
  const Var* for_broadcast(std::span<Var* const> operands, const Var* result) const;
  const Var* for_order(const Node* node) const;
  const Var* for_reduction(const Node* node) const;
  const Var* source_of_rows(const Var* var, RowFinder& finder) const;
  bool has_concatenation(const Var* var) const;
  bool is_cut_too_often(std::span<Var* const> operands) const;
  int64_t code_size_of(const Nodes& members) const;
  bool is_worth_inlining(const Var* operand, int64_t evaluations) const;
  void add_work(const Node* root, double share, Work& work) const;

  const Target& target_;
  mutable std::unordered_map<const Node*, int64_t> code_sizes_;
};

}  // namespace relight
