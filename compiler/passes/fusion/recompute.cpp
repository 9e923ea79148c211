#include "compiler/passes/fusion/recompute.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/analysis/fusion_group.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/fusion/cost_model.h"
#include "compiler/passes/worklist.h"

namespace relight {
namespace {

/// An operand with this many times fewer elements than the value costs next to nothing to read.
constexpr int64_t small_share = 4;
constexpr int deepest_recomputation = 3;

bool joins_its_neighbours(const Node* node) {
  return node->has_form(Form::pointwise) || node->has_form(Form::reduction);
}

bool is_cheap(const Node* node) {
  const std::string_view name = node->name();
  const bool is_arithmetic =
      name == "aten::mul" || name == "aten::add" || name == "aten::sub" || name == "aten::neg";
  return (is_arithmetic || node->has_form(Form::gather)) && is_fusible_computation(node);
}

/// Whether a user reads the value from memory in any case.
bool is_stored_anyway(const Var* value) {
  return std::ranges::any_of(value->uses(), [](const Use& use) {
    return use.node->is(NodeKind::view)
               ? is_stored_anyway(use.node->output())
               : !joins_its_neighbours(use.node) && !use.node->has_form(Form::scatter);
  });
}

bool is_small(const Var* operand, int64_t count) {
  return operand->layout() != nullptr && typical_count(operand) * small_share <= count;
}

class Recomputer {
 public:
  explicit Recomputer(Editor& editor) : editor_(editor) {}

  void run(const Block* block) {
    const std::vector<Node*> nodes = block->nodes();
    for (int stage = 0; const Node* node : nodes) {
      stages_[node] = stage;
      const bool computes = node->op() != nullptr && node->op()->computes_tensor();
      if (computes && !joins_its_neighbours(node) && !node->has_form(Form::gather)) ++stage;
    }
    for (Node* node : nodes) {
      if (!node->is(NodeKind::bail_out))
        std::ranges::for_each(node->blocks(), [&](Block* nested) { run(nested); });
      if (!joins_its_neighbours(node) || !is_fusible_computation(node)) continue;
      for (size_t index = 0; index < node->inputs().size(); ++index) recompute_operand(node, index);
    }
  }

 private:
  /// The nodes to copy, and how many tensors of the value's size they read.
  struct Plan {
    std::vector<const Node*> steps;
    int loads = 0;
  };

  void recompute_operand(Node* user, size_t index) {
    Var* value = user->input(index);
    if (value->layout() == nullptr) return;
    const Var* root = root_of(value);
    Plan plan;
    if (root->layout() == nullptr || stage_of(root) == stages_.at(user) ||
        !add_steps(plan, value, user, typical_count(root), 0))
      return;
    editor_.set_input(user, index, editor_.insert(user, [&](Builder& builder) {
      Cloner cloner;
      for (const Node* step : plan.steps) stages_[cloner.clone(step, builder)] = stages_.at(user);
      return cloner.lookup(value, builder.graph());
    }));
  }

  /// Returns false, and leaves the plan as it was, unless the value can be computed at `user`.
  bool add_steps(Plan& plan, Var* value, const Node* user, int64_t count, int depth) const {
    const AliasDb& aliases = editor_.aliases();
    const Node* maker = value->node();
    const Var* root = root_of(value);
    if (depth == deepest_recomputation || maker->parent() != user->parent() ||
        !is_cheap(root->node()) || is_stored_anyway(root) || aliases.has_writers(value))
      return false;
    Plan longer = plan;
    const auto is_at_hand = [&](Var* input) {
      if (aliases.is_written_between(input, maker, user)) return false;
      if (maker->is(NodeKind::view)) return add_steps(longer, input, user, count, depth);
      return input->layout() == nullptr || is_small(root_of(input), count) ||
             add_steps(longer, input, user, count, depth + 1) ||
             (++longer.loads == 1 && is_kept_until(root_of(input), user));
    };
    if (!std::ranges::all_of(maker->inputs(), is_at_hand)) return false;
    longer.steps.push_back(maker);
    plan = std::move(longer);
    return true;
  }

  bool is_kept_until(const Var* value, const Node* user) const {
    return std::ranges::any_of(value->uses(), [&](const Use& use) {
      if (use.node->is(NodeKind::view)) return is_kept_until(use.node->output(), user);
      const auto stage = stages_.find(use.node);
      // Any use that is nearer to the user than to the value will do.
      return stage != stages_.end() && 2 * stage->second > stages_.at(user) + stage_of(value);
    });
  }

  int stage_of(const Var* value) const {
    const auto found = stages_.find(value->node());
    return found != stages_.end() ? found->second : 0;
  }

  Editor& editor_;
  /// How many kernels that fuse with nothing before them precede each node in its block.
  std::unordered_map<const Node*, int> stages_;
};

}  // namespace

void recompute_cheap_values(Editor& editor) {
  Recomputer(editor).run(editor.graph().body());
  run_to_fixed_point(editor, std::array<Rule, 1>{remove_dead_code});
}

}  // namespace relight
