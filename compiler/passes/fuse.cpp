#include "compiler/passes/fuse.h"

#include <algorithm>
#include <set>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"
#include "compiler/kernel/index_map.h"

namespace relight {
namespace {

using Nodes = std::set<Node*, ProgramOrder>;

/// Bounds the size of kernels, and how long their inputs are kept alive.
constexpr size_t most_deferred = 128;
constexpr size_t most_parts = 64;
/// A launch and its buffer cost about as much as this many operators on one element.
constexpr int64_t launch_cost = 2048;
/// No more operators are inlined behind a view or a broadcast, where copies can multiply.
constexpr int64_t most_inlined = 48;

const SymSizes& sizes_of(const Var* var) { return var->layout()->sizes; }

int64_t typical_count(const Var* var) { return element_count(sizes_of(var)).hint(); }

bool is_fusible_pointwise(const Node* node) {
  return node->has_form(Form::pointwise) && node->output()->layout() != nullptr && !may_fail(node);
}

bool is_fusible_concatenation(const Node* node) {
  if (!node->has_form(Form::concatenation) || may_fail(node)) return false;
  const Node* list = node->input()->node();
  return list->is(NodeKind::make_list) && list->parent() == node->parent() &&
         list->output()->uses().size() == 1 && list->inputs().size() <= most_parts &&
         std::ranges::all_of(list->inputs(), &Var::layout);
}

bool is_list_of_parts(const Node* node) {
  return node->is(NodeKind::make_list) && node->has_uses() &&
         is_fusible_concatenation(node->output()->uses().front().node);
}

/// Whether a kernel can read through the view without its base being stored.
bool is_transparent_view(const Node* node) {
  return node->is(NodeKind::view) &&
         view_index_map(*node->input()->layout(), *node->output()->layout()).has_value();
}

/// Whether some use needs the value in memory, however the rest is fused.
bool must_be_stored(const Var* var) {
  return std::ranges::any_of(var->uses(), [&](const Use& use) {
    const Node* user = use.node;
    if (user->parent() != var->node()->parent()) return true;
    if (is_transparent_view(user)) return must_be_stored(user->output());
    return !is_fusible_pointwise(user) && !is_list_of_parts(user);
  });
}

/// Fuses the nodes of one block. A deferred node stays where it is until a group has copied it, so
/// meanwhile it may stand before the definition of an operand.
class Fuser {
 public:
  explicit Fuser(Editor& editor) : editor_(editor) {}

  void run(Block* block) {
    for (Node* node : block->nodes()) {
      if (deferred_.size() >= most_deferred) store_all(node);
      visit(node);
    }
    store_all(block->tail());
  }

 private:
  void visit(Node* node) {
    if (is_fusible_pointwise(node)) {
      for (size_t index = 0; index < node->inputs().size(); ++index) {
        if (!is_worth_inlining(node->input(index), node->output())) store(node->input(index), node);
      }
      deferred_.insert(node);
    } else if (is_transparent_view(node) && is_deferred(node->input())) {
      deferred_.insert(node);
    } else if (is_fusible_concatenation(node)) {
      concatenate(node);
    } else if (!is_list_of_parts(node)) {
      run_unfused(node);
    }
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
    Node* list = concatenation->input()->node();
    std::vector<SymSizes> shapes;
    for (size_t index = 0; index < list->inputs().size(); ++index) {
      if (!is_worth_inlining(list->input(index), list->input(index))) {
        store(list->input(index), concatenation);
      }
      shapes.push_back(sizes_of(list->input(index)));
    }
    deferred_.insert({list, concatenation});
    make_group({concatenation}, shapes, concatenation->next());
  }

  bool is_deferred(const Var* var) const {
    return var->node()->parent() != nullptr && deferred_.contains(var->node());
  }

  bool writes_what_is_read(const Node* writer) const {
    const AliasDb& aliases = editor_.aliases();
    return std::ranges::any_of(deferred_, [&](const Node* reader) {
      return std::ranges::any_of(reader->inputs(), [&](const Var* input) {
        return aliases.is_written_between(input, writer->previous(), writer->next());
      });
    });
  }

  /// Whether computing an operand again for each element of `result` beats storing it.
  bool is_worth_inlining(const Var* operand, const Var* result) const {
    const bool is_view = operand->node()->is(NodeKind::view);
    const Var* computed = is_view ? operand->node()->input() : operand;
    if (!is_deferred(computed)) return true;

    int64_t evaluations = typical_count(result);
    if (is_view) {
      evaluations += must_be_stored(computed) ? typical_count(computed) : 0;
      for (const Use& use : computed->uses()) {
        if (use.node != operand->node() && use.node->is(NodeKind::view)) {
          evaluations += typical_count(use.node->output());
        }
      }
    } else if (identical(sizes_of(operand), sizes_of(result))) {
      return true;
    }
    const Work work = work_of(computed->node());
    const int64_t repeated = evaluations - typical_count(computed);
    return work.operators <= most_inlined &&
           (!work.reads_memory || repeated * work.operators <= launch_cost);
  }

  struct Work {
    int64_t operators = 0;
    bool reads_memory = false;
  };

  /// For one element of a deferred node. Behind each view, what it shows is computed anew.
  Work work_of(const Node* root) const {
    Work work;
    add_work(root, work);
    return work;
  }

  void add_work(const Node* root, Work& work) const {
    std::vector<const Node*> nodes = {root};
    for (size_t next = 0; next < nodes.size() && work.operators <= most_inlined; ++next) {
      ++work.operators;
      for (const Var* input : nodes[next]->inputs()) {
        const bool is_view = input->node()->is(NodeKind::view);
        const Var* source = is_view ? input->node()->input() : input;
        if (!is_deferred(source)) {
          work.reads_memory = work.reads_memory || source->layout() != nullptr;
        } else if (is_view) {
          add_work(source->node(), work);
        } else if (std::ranges::count(nodes, source->node()) == 0) {
          nodes.push_back(source->node());
        }
      }
    }
  }

  /// Makes sure that the value is in memory when `anchor` runs.
  void store(const Var* var, Node* anchor) {
    if (!is_deferred(var)) return;
    Node* node = var->node();
    if (node->is(NodeKind::view)) {
      store(node->input(), anchor);
      if (deferred_.erase(node) > 0) editor_.move_before(node, anchor);
      return;
    }
    Nodes roots = {node};
    for (Node* other : deferred_) {
      if (other->is(NodeKind::view) || !has_like_layout(other->output(), var)) continue;
      if (must_be_stored(other->output())) roots.insert(other);
    }
    make_group(std::move(roots), {sizes_of(var)}, anchor);
  }

  void store_all(Node* anchor) {
    while (!deferred_.empty()) {
      // From the end, so that what the last node needs is fused into it.
      const auto last = std::ranges::find_if(deferred_.rbegin(), deferred_.rend(),
                                             [](Node* node) { return !node->is(NodeKind::view); });
      store((last != deferred_.rend() ? *last : *deferred_.begin())->output(), anchor);
    }
  }

  static bool has_like_layout(const Var* a, const Var* b) {
    SymLayout layout = *a->layout();
    layout.dtype = b->layout()->dtype;
    return same_shape_and_strides(layout, *b->layout());
  }

  /// The roots with the deferred nodes and the views that they depend on.
  Nodes members_for(const Nodes& roots) const {
    Nodes members = roots;
    std::vector<const Node*> unvisited(roots.begin(), roots.end());
    while (!unvisited.empty()) {
      const Node* node = unvisited.back();
      unvisited.pop_back();
      for (const Var* input : node->inputs()) {
        const bool is_member = is_deferred(input) || input->node()->is(NodeKind::view);
        if (is_member && members.insert(input->node()).second) unvisited.push_back(input->node());
      }
    }
    return members;
  }

  /// Besides the roots, the group gives each member that has one of `shapes` and is used elsewhere.
  /// Other members stay deferred, to be computed again.
  void make_group(Nodes outputs, const std::vector<SymSizes>& shapes, Node* anchor) {
    const Nodes members = members_for(outputs);
    for (Node* member : members) {
      if (!member->has_form(Form::pointwise)) continue;
      const auto is_its_shape = [&](const SymSizes& shape) {
        return identical(shape, sizes_of(member->output()));
      };
      if (std::ranges::any_of(shapes, is_its_shape) && is_used_outside(member->output(), members)) {
        outputs.insert(member);
      }
    }

    const Node* group = editor_.insert(anchor, [&](Builder& builder) {
      builder.location = (*outputs.begin())->location;
      Node* node = builder.node(NodeKind::fusion_group);
      Builder inside(node->add_block());
      Cloner cloner;
      for (const Node* member : members) cloner.clone(member, inside);
      for (const Node* output : outputs) {
        node->block()->add_result(cloner.lookup(output->output(), builder.graph()));
        node->add_output(Type::tensor())->fact = output->output()->fact;
      }
      return node;
    });

    for (size_t index = 0; const Node* output : outputs) {
      editor_.replace(output->output(), group->output(index++));
    }
    const std::vector<Node*> last_first(members.rbegin(), members.rend());
    for (Node* member : last_first) {
      if (member->has_uses()) continue;
      deferred_.erase(member);
      editor_.erase(member);
    }
  }

  static bool is_used_outside(const Var* var, const Nodes& members) {
    return std::ranges::any_of(var->uses(), [&](const Use& use) {
      if (!members.contains(use.node)) return true;
      return use.node->is(NodeKind::view) && is_used_outside(use.node->output(), members);
    });
  }

  Editor& editor_;
  Nodes deferred_;
};

}  // namespace

void fuse(Editor& editor) { Fuser(editor).run(editor.graph().body()); }

}  // namespace relight
