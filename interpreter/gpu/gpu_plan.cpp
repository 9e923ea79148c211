#include "interpreter/gpu/gpu_plan.h"

#include <algorithm>

#include "compiler/analysis/alias_db.h"
#include "compiler/analysis/devices.h"
#include "compiler/analysis/effects.h"

namespace relight {
namespace {

std::vector<const Var*> written_by(const Node* node) {
  std::vector<const Var*> written;
  if (node->op() == nullptr) return written;
  for (size_t index = 0; const Parameter& parameter : node->op()->schema.arguments) {
    if (parameter.is_written) written.push_back(node->input(index));
    ++index;
  }
  return written;
}

/// Whether the node may hand a value to the world outside before the call has ended.
bool publishes(const Node* node, const AliasDb& aliases) {
  const auto is_outer_container = [&](const Var* var) {
    return !var->type->is(Type::Kind::tensor) && !aliases.is_local(var);
  };
  const auto takes_references = [&] {
    return std::ranges::any_of(node->inputs(),
                               [&](const Var* var) { return aliases.refers_to_memory(var); });
  };
  return node->is(NodeKind::set_attribute) ||
         std::ranges::any_of(written_by(node), is_outer_container) ||
         (node->op() != nullptr && node->op()->traits.has_side_effects && takes_references());
}

GpuPlan::Nodes private_effects(const Graph& graph) {
  const AliasDb aliases(graph);
  const std::vector<Node*> all = graph.body()->nodes_recursively();
  const bool keeps_all_to_itself =
      std::ranges::none_of(all, [&](const Node* node) { return publishes(node, aliases); });
  const auto is_unseen = [&](const Var* var) {
    return aliases.is_local(var) && (keeps_all_to_itself || !aliases.escapes(var));
  };
  GpuPlan::Nodes found;
  for (const Node* node : all) {
    if ((!node->is(NodeKind::call) && !node->is(NodeKind::fusion_group)) || !has_effect(node))
      continue;
    bool is_private = true;
    for_each_within(node, [&](const Node* inner) {
      const bool only_writes = inner->op() == nullptr || !inner->op()->traits.has_side_effects;
      is_private = is_private && only_writes && std::ranges::all_of(written_by(inner), is_unseen);
    });
    if (is_private) found.insert(node);
  }
  return found;
}

/// Whether the launches and the results of a call follow from the layouts and the numbers that it
/// gets.
bool is_repeatable_call(const Node* call) {
  const Operator& op = *call->op();
  if (op.traits.has_side_effects || op.traits.reshapes) return false;
  if (op.traits.checks_indices) return true;
  if (op.computes_tensor()) {
    // Anything else comes from the host, or goes there.
    const bool stays =
        op.form != Form::opaque || (op.traits.whereabouts == Whereabouts::with_operands &&
                                    std::ranges::any_of(call->inputs(), &Var::layout));
    return stays && std::ranges::all_of(call->outputs(), &Var::layout);
  }
  if (op.writes()) return false;
  const auto is_number = [](const Var* var) { return var->type->is_subtype_of(*Type::number()); };
  return op.traits.is_parametric || std::ranges::all_of(call->inputs(), is_number) ||
         (op.traits.reads_element && is_on_host(call->input()));
}

class StretchFinder {
 public:
  StretchFinder(const MemoryPlan& memory, const Backend& backend, GpuPlan& plan)
      : memory_(memory), backend_(backend), plan_(plan) {}

  void search(const Block* block) {
    const Node* first = nullptr;
    Summary so_far;
    const auto close = [&](const Node* behind) {
      if (so_far.launches > 1) {
        plan_.stretch_starts.insert(first);
        plan_.stretch_ends.insert(behind->previous());
      }
      first = nullptr;
      so_far = {};
    };
    for (const Node* node : block->nodes()) {
      const Summary own = summarize(node);
      if (!own.is_repeatable || (so_far.checks && own.is_seen)) close(node);
      if (own.is_repeatable) {
        if (first == nullptr) first = node;
        so_far += own;
      } else if (!node->is(NodeKind::bail_out)) {
        for (const Block* nested : node->blocks()) search(nested);
      }
    }
    close(block->tail());
  }

 private:
  struct Summary {
    bool is_repeatable = true;
    int64_t launches = 0;
    /// A write that can be seen must wait for the checks of indices before it, and a stretch
    /// cannot.
    bool checks = false;
    bool is_seen = false;

    void operator+=(const Summary& other) {
      is_repeatable = is_repeatable && other.is_repeatable;
      launches += other.launches;
      checks = checks || other.checks;
      is_seen = is_seen || other.is_seen;
    }
  };

  Summary summarize(const Node* node) const {
    switch (node->kind()) {
      case NodeKind::call:
      case NodeKind::fusion_group:
        return summarize_work(node);
      case NodeKind::branch:
      case NodeKind::loop:
        return summarize_blocks(node);
      case NodeKind::bail_out:
        return {.is_repeatable = !backend_.stresses_guards};
      case NodeKind::element:
        return {.is_repeatable = is_on_host(node->input())};
      case NodeKind::make_dict:
      case NodeKind::make_object:
      case NodeKind::get_attribute:
      case NodeKind::set_attribute:
        return {.is_repeatable = false};
      default:
        return {};
    }
  }

  Summary summarize_work(const Node* node) const {
    Summary summary = {.is_seen = has_effect(node) && !plan_.private_effects.contains(node)};
    if (const auto group = memory_.groups.find(node); group != memory_.groups.end()) {
      summary.launches = std::ssize(group->second.plan.launches);
      summary.checks = group->second.plan.complaint.has_value();
      return summary;
    }
    summary.checks = node->op()->traits.checks_elements;
    summary.launches = node->op()->computes_tensor() && !is_on_host(node->output()) ? 1 : 0;
    summary.is_repeatable = is_repeatable_call(node) && !(summary.checks && summary.is_seen);
    return summary;
  }

  Summary summarize_blocks(const Node* node) const {
    Summary all;
    for (const Block* block : node->blocks()) {
      for (const Node* inner : block->nodes()) all += summarize(inner);
    }
    if (node->is(NodeKind::loop)) all.launches *= 2;
    all.is_repeatable = all.is_repeatable && !(all.checks && all.is_seen);
    return all;
  }

  const MemoryPlan& memory_;
  const Backend& backend_;
  GpuPlan& plan_;
};

}  // namespace

GpuPlan plan_for_gpu(const Graph& graph, const MemoryPlan& memory, const Backend& backend) {
  GpuPlan plan = {.private_effects = private_effects(graph)};
  if (backend.replays) StretchFinder(memory, backend, plan).search(graph.body());
  return plan;
}

}  // namespace relight
