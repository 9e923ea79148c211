#pragma once

// What can be a member of a fusion group, and what fusion and lowering both need to know of
// members.

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <unordered_map>

#include "compiler/ir/graph.h"
#include "runtime/operator/reduction.h"

namespace relight {

/// An axis of at most this constant extent is unrolled rather than looped over.
inline constexpr int64_t tiny_extent = 4;

inline bool is_tiny(const SymInt& extent) {
  return extent.is_constant() && extent.hint() <= tiny_extent;
}
inline const SymSizes& sizes_of(const Var* tensor) { return tensor->layout()->sizes; }
inline int64_t typical_count(const Var* tensor) { return element_count(sizes_of(tensor)).hint(); }

/// The dtype that holds a `bool`, an `int` or a `float`, and nothing for any other type.
std::optional<DType> number_dtype(const Type& type);
/// A tensor's own dtype, or the one in which a number is passed to a kernel.
DType dtype_in_kernel(const Var* operand);

/// The reduction that the node computes, or null unless it is one that a kernel can compute.
std::unique_ptr<TracedReduction> traced_reduction(const Node* node);

/// The number of elements that go into each result.
SymInt reduced_count(const Node* node, const TracedReduction& reduction);

/// A concatenation's parts, and the dimension along which they follow each other, if there is just
/// one and the boundaries are constants.
std::span<Var* const> parts_of(const Node* concatenation);
std::optional<size_t> joined_dim(const Node* concatenation);
/// The position at which each part ends along the `joined_dim`.
std::set<int64_t> part_ends(const Node* concatenation);

/// Whether the node only puts its operands into their places: a concatenation or a padding.
inline bool is_placing(const Node* node) { return node->op() != nullptr && node->op()->place; }
/// The places of a concatenation's or a padding's parts in a result with the layout `whole`, which
/// may have another order of strides than the node's own. Gives nothing where they are not known.
std::optional<std::vector<SymLayout>> places_in(const SymLayout& whole, const Node* placing);

/// A *core* is a contraction or a block map. It reads its operands from memory and decides the
/// loops of its kernel. Only an *epilogue* joins it, which takes each of its elements once.
inline bool is_core(const Node* node) {
  return node->has_form(Form::contraction) || node->has_form(Form::block_map);
}
/// Whether a contraction's second operand is a constant that may be packed.
bool has_frozen_weights(const Node* node);

/// A chain's groups, or any other group by itself.
std::vector<const Node*> stages_of(const Node* group);
/// Whether the node is a fusion group that is no stage of a chain.
bool is_outermost_group(const Node* node);

/// A concatenation's parts, and any other node's inputs.
std::span<Var* const> operands_of(const Node* node);

inline bool is_write(const Node* node) {
  return node->op() != nullptr && node->op()->traits.overwrites;
}

/// Whether a kernel that has the node writes its first operand.
inline bool writes_in_place(const Node* node) {
  return is_write(node) || node->has_form(Form::scatter);
}

/// The tensors with which a gather picks.
std::span<Var* const> indices_of(const Node* gather);

/// A scatter or a scan is *ordered*: it takes the elements along one dimension in turn. It gets a
/// kernel to itself, which may compute its operands.
inline bool is_ordered(const Node* node) {
  return node->has_form(Form::scatter) || node->has_form(Form::scan);
}
/// That dimension, if it is a constant.
std::optional<size_t> ordered_dim(const Node* node);
/// The tensor that has an element for each point of an ordered node.
inline Var* points_of(const Node* ordered) {
  return ordered->input(ordered->has_form(Form::scatter) ? 2 : 0);
}

/// The tensor that a view shows, or the tensor itself, and the layout relative to it.
Var* root_of(Var* tensor);
SymLayout layout_in_root(const Var* tensor);
bool are_same_elements(Var* a, Var* b);

/// A set of dimensions, one bit each.
using Dims = uint64_t;
inline constexpr int64_t most_fused_dims = 64;

inline bool contains(Dims dims, size_t dim) { return (dims >> dim & 1) != 0; }

/// The dimensions whose size is not the constant 1.
Dims varying_dims(const SymSizes& sizes);

/// Finds the *rows* of a tensor that is computed inside a kernel: the dimensions along which the
/// looped reductions that it depends on vary. They become the kernel's parallel axes. Its other
/// dimensions become an inner loop, so that each reduction runs once for a row.
class RowFinder {
 public:
  explicit RowFinder(std::function<bool(const Var*)> is_computed)
      : is_computed_(std::move(is_computed)) {}

  /// Gives nothing if the tensor depends on no looped reduction.
  std::optional<Dims> rows(const Var* tensor);
  /// An operand's rows as dimensions of the result that it is broadcast to.
  std::optional<Dims> rows(const Var* operand, const Var* result);

 private:
  std::optional<Dims> find(const Var* tensor);
  std::optional<Dims> rows_of_view(const Node* view);
  std::optional<Dims> rows_of_reduction(const Node* node);

  std::function<bool(const Var*)> is_computed_;
  std::unordered_map<const Var*, std::optional<Dims>> found_;
};

}  // namespace relight
