#include "compiler/passes/fusion/fuse.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/effects.h"
#include "compiler/passes/constants.h"
#include "compiler/passes/fusion/cost_model.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

/// A concatenation that fuses into its users makes a copy of them for each part.
constexpr size_t most_inlined_parts = 4;
/// A value that is computed again for each user reads at most so many tensors of its own size.
constexpr size_t most_repeated_loads = 3;

bool is_computed(const Node* node) { return node->is(NodeKind::call); }

bool has_like_layout(const Var* a, const Var* b) {
  SymLayout layout = *a->layout();
  layout.dtype = b->layout()->dtype;
  return same_shape_and_strides(layout, *b->layout());
}

/// The extents of the parallel axes that a tensor with these rows gets.
SymSizes row_extents(const Var* tensor, Dims rows) {
  SymSizes extents;
  for (size_t dim = 0; const SymInt& size : sizes_of(tensor)) {
    if (contains(rows, dim++) && !is_tiny(size)) extents.push_back(size);
  }
  return extents;
}

bool is_used_outside(const Var* var, const Nodes& members) {
  return std::ranges::any_of(var->uses(), [&](const Use& use) {
    if (!members.contains(use.node)) return true;
    return use.node->is(NodeKind::view) && is_used_outside(use.node->output(), members);
  });
}

/// Whether the node reads the tensor that `write` writes, but other elements of it.
bool reads_beside(const Node* node, const Node* write) {
  Var* target = write->input(0);
  return !node->is(NodeKind::view) && std::ranges::any_of(node->inputs(), [&](Var* input) {
    return root_of(input) == root_of(target) && !are_same_elements(input, target);
  });
}

/// Fuses the nodes of one block. A deferred node stays where it is until a group has copied it, so
/// meanwhile it may stand before the definition of an operand.
///
/// Once a write is deferred, all deferred nodes are bound for one kernel, in which each point reads
/// and writes only its own elements. Whatever does not fit that ends the group.
class Fuser {
 public:
  explicit Fuser(Editor& editor) : editor_(editor), deferred_(editor.target()) {}

  void run(Block* block) {
    for (Node* node : block->nodes()) {
      // A reduction's operand may be far larger than anything that the program itself makes.
      const bool must_join = node->has_form(Form::reduction) && deferred_.contains(node->input());
      const bool is_full = !must_join && deferred_.is_full();
      if (is_full || (!writes_.empty() && !may_follow_writes(node))) store_all(node);
      visit(node);
    }
    store_all(block->tail());
  }

 private:
  void visit(Node* node) {
    if (is_fusible_computation(node) ||
        (is_transparent_view(node) && deferred_.contains(node->input()))) {
      defer(node);
    } else if (is_fusible_concatenation(node)) {
      concatenate(node);
    } else if (is_fusible_padding(node)) {
      defer(node);
      make_group({node}, node->next());
    } else if (is_fusible_in_order(node, editor_.target())) {
      if (node->has_form(Form::scatter)) prepare_scatter(node);
      defer(node);
      make_group({node}, node->next());
    } else if (is_fusible_write(node)) {
      defer_write(node);
    } else if (!is_list_of_parts(node)) {
      run_unfused(node);
    }
  }

  void defer(Node* node) {
    while (const Var* operand = deferred_.next_to_store(node)) store(operand, node);
    deferred_.nodes.insert(node);
  }

  void run_unfused(Node* node) {
    if (has_effect(node) && writes_what_is_read(node)) store_all(node);
    for_each_within(node, [&](const Node* user) {
      for (size_t index = 0; index < user->inputs().size(); ++index)
        store(user->input(index), node);
    });
    if (node->is(NodeKind::bail_out)) return;
    for (Block* block : node->blocks()) Fuser(editor_).run(block);
  }

  void concatenate(Node* concatenation) {
    defer(concatenation);
    deferred_.nodes.insert(concatenation->input()->node());
    const Var* whole = concatenation->output();
    const auto is_aligned = [&](const Use& use) {
      return use.node->has_form(Form::pointwise) &&
             identical(sizes_of(use.node->output()), sizes_of(whole));
    };
    const bool fuses_into_users =
        joined_dim(concatenation) && parts_of(concatenation).size() <= most_inlined_parts &&
        !must_be_stored(whole) && std::ranges::all_of(whole->uses(), is_aligned);
    if (!fuses_into_users) make_group({concatenation}, concatenation->next());
  }

  /// A kernel cannot fail, so the index is checked beforehand.
  void prepare_scatter(Node* scatter) {
    store(scatter->input(0), scatter);
    store(points_of(scatter), scatter);
    if (writes_what_is_read(scatter)) store_all(scatter);
    editor_.insert(scatter, [&](Builder& builder) {
      const SymInt& size = sizes_of(scatter->input(0))[ordered_dim(scatter).value()];
      builder.call(Registry::builtin().get("relight::check_indices"),
                   {points_of(scatter), builder.constant(0), materialize(builder, size),
                    builder.constant({})});
    });
  }

  void defer_write(Node* write) {
    store(write->input(0), write);
    const auto joins = [&](Node* node) { return may_precede(write, node); };
    if (!std::ranges::all_of(deferred_.nodes, joins)) store_all(write);
    if (reads_beside(write, write)) return run_unfused(write);
    defer(write);
    writes_.insert(write);
  }

  /// Whether a deferred node can be computed in the write's kernel, at the write's points. What
  /// has other sizes and is needed elsewhere would get loops of its own, after the write.
  bool may_precede(const Node* write, Node* node) const {
    const bool is_private = std::ranges::all_of(node->output()->uses(), [&](const Use& use) {
      return use.node == write || deferred_.nodes.contains(use.node);
    });
    if (node->is(NodeKind::view)) return is_private && !reads_memory(node);
    return (node->has_form(Form::pointwise) || is_write(node)) && !reads_beside(node, write) &&
           (is_private || identical(sizes_of(node->output()), sizes_of(write->output())));
  }

  bool reads_memory(Node* node) const {
    return std::ranges::any_of(deferred_.closure({node}), [&](const Node* member) {
      return std::ranges::any_of(member->inputs(), [&](const Var* input) {
        return input->layout() != nullptr && !deferred_.contains(input);
      });
    });
  }

  bool may_follow_writes(const Node* node) const {
    if (node->is(NodeKind::evaluate)) return true;
    if (node->is(NodeKind::view) || (node->has_form(Form::view) && !may_fail(node)))
      return !deferred_.contains(node->input());
    const bool is_elementwise =
        is_fusible_write(node) ? !deferred_.contains(node->input(0))
                               : node->has_form(Form::pointwise) && is_fusible_computation(node);
    return is_elementwise &&
           identical(sizes_of(node->output()), sizes_of((*writes_.begin())->output())) &&
           std::ranges::none_of(writes_,
                                [&](const Node* write) { return reads_beside(node, write); });
  }

  bool writes_what_is_read(const Node* writer) const {
    const AliasDb& aliases = editor_.aliases();
    return std::ranges::any_of(deferred_.nodes, [&](const Node* reader) {
      return std::ranges::any_of(reader->inputs(), [&](const Var* input) {
        return aliases.is_written_between(input, writer->previous(), writer->next());
      });
    });
  }

  /// Makes sure that the value is in memory when `anchor` runs.
  void store(const Var* var, Node* anchor) {
    if (!deferred_.contains(var)) return;
    Node* node = var->node();
    if (!writes_.empty()) {
      store_all(anchor);
    } else if (node->is(NodeKind::view)) {
      store(node->input(), anchor);
      // Its users may have joined that group, and taken it with them.
      if (!deferred_.contains(var)) return;
      deferred_.nodes.erase(node);
      editor_.move_before(node, anchor);
    } else if (const Node* shared = costly_to_repeat(node)) {
      store(shared->output(), anchor);
      store(var, anchor);
    } else {
      make_group(with_companions(node), anchor);
    }
  }

  /// A value behind `root` that its group could not give to the other users, although it is made of
  /// many tensors. A residual sum would otherwise be computed from its first term in each layer.
  const Node* costly_to_repeat(Node* root) const {
    const Nodes members = deferred_.closure({root});
    const std::vector<SymSizes> shapes = covered_shapes({root});
    for (Node* member : std::vector(members.rbegin(), members.rend())) {
      if (member == root || !member->has_form(Form::pointwise) ||
          !is_used_outside(member->output(), members))
        continue;
      const auto is_its_shape = [&](const SymSizes& shape) {
        return identical(shape, sizes_of(member->output()));
      };
      if (std::ranges::none_of(shapes, is_its_shape) &&
          count_full_loads(member) > most_repeated_loads)
        return member;
    }
    return nullptr;
  }

  size_t count_full_loads(Node* node) const {
    std::set<const Var*> loaded;
    for (const Node* member : deferred_.closure({node})) {
      for (Var* input : member->inputs()) {
        if (input->layout() != nullptr && !deferred_.contains(input) &&
            typical_count(input) == typical_count(node->output()))
          loaded.insert(root_of(input));
      }
    }
    return loaded.size();
  }

  void store_all(Node* anchor) {
    if (!writes_.empty()) {
      Nodes roots = std::exchange(writes_, {});
      std::ranges::copy_if(
          deferred_.nodes, std::inserter(roots, roots.end()), [&](const Node* node) {
            return is_computed(node) && is_used_outside(node->output(), deferred_.nodes);
          });
      make_group(std::move(roots), anchor);
    }
    while (!deferred_.nodes.empty()) {
      // From the end, so that what the last node needs is fused into it.
      const Nodes& nodes = deferred_.nodes;
      const auto last = std::ranges::find_if(nodes.rbegin(), nodes.rend(), is_computed);
      store((last != nodes.rend() ? *last : *nodes.begin())->output(), anchor);
    }
  }

  /// The node, and the others that fit its loops and must be stored sooner or later.
  Nodes with_companions(Node* node) const {
    const Var* value = node->output();
    if (!deferred_.cores_behind(value).empty()) return {node};
    RowFinder finder = deferred_.row_finder();
    const std::optional<Dims> rows = finder.rows(value);
    const auto fits = [&](const Var* other) {
      const std::optional<Dims> other_rows = finder.rows(other);
      if (!rows || !other_rows) return !rows && !other_rows && has_like_layout(other, value);
      return identical(row_extents(other, *other_rows), row_extents(value, *rows));
    };
    Nodes roots = {node};
    std::ranges::copy_if(
        deferred_.nodes, std::inserter(roots, roots.end()), [&](const Node* other) {
          return is_computed(other) && fits(other->output()) && must_be_stored(other->output()) &&
                 deferred_.cores_behind(other->output()).empty();
        });
    return roots;
  }

  /// The shapes of which the roots' loops pass every element.
  std::vector<SymSizes> covered_shapes(const Nodes& roots) const {
    std::vector<SymSizes> shapes;
    std::vector<const Node*> reached(roots.begin(), roots.end());
    for (size_t next = 0; next < reached.size(); ++next) {
      const Node* node = reached[next];
      const bool spans_operands = node->has_form(Form::reduction) ||
                                  node->has_form(Form::padding) || node->is(NodeKind::make_list);
      if (next < roots.size() || node->has_form(Form::reduction))
        shapes.push_back(sizes_of(node->output()));
      for (const Var* input : node->inputs()) {
        if (!deferred_.contains(input) || input->node()->is(NodeKind::view)) continue;
        if (spans_operands) shapes.push_back(sizes_of(input));
        if (std::ranges::count(reached, input->node()) == 0) reached.push_back(input->node());
      }
    }
    return shapes;
  }

  /// Besides the roots, the group gives each member that its loops cover and that is used
  /// elsewhere. Other members stay deferred, to be computed again.
  void make_group(Nodes roots, Node* anchor) {
    const Nodes members = deferred_.closure(roots);
    const std::vector<SymSizes> shapes = covered_shapes(roots);
    std::vector<Var*> outputs;
    for (Node* member : members) {
      if (!is_computed(member) || writes_in_place(member)) continue;
      const auto is_its_shape = [&](const SymSizes& shape) {
        return identical(shape, sizes_of(member->output()));
      };
      if (roots.contains(member) || (std::ranges::any_of(shapes, is_its_shape) &&
                                     is_used_outside(member->output(), members))) {
        outputs.push_back(member->output());
      }
    }

    const Node* group = editor_.insert(anchor, [&](Builder& builder) {
      builder.location = (*roots.begin())->location;
      Node* node = builder.node(NodeKind::fusion_group);
      Builder inside(node->add_block());
      Cloner cloner;
      // A view of a stored tensor may have been moved behind its users.
      std::vector<Node*> in_order(members.begin(), members.end());
      std::ranges::stable_partition(in_order, [&](const Node* member) {
        return member->is(NodeKind::view) && !members.contains(member->input()->node());
      });
      for (const Node* member : in_order) cloner.clone(member, inside);
      for (Var* output : outputs) {
        node->block()->add_result(cloner.lookup(output, builder.graph()));
        node->add_output(Type::tensor())->set_fact(output->fact());
      }
      return node;
    });

    for (size_t index = 0; index < outputs.size(); ++index)
      editor_.replace(outputs[index], group->output(index));
    for (Node* member : std::vector(members.rbegin(), members.rend())) {
      if (member->has_uses()) continue;
      deferred_.nodes.erase(member);
      editor_.erase(member);
    }
  }

  Editor& editor_;
  DeferredValues deferred_;
  Nodes writes_;
};

}  // namespace

void fuse(Editor& editor) { Fuser(editor).run(editor.graph().body()); }

}  // namespace relight
