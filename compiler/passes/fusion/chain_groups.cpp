#include "compiler/passes/fusion/chain_groups.h"

#include <algorithm>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/fusion_group.h"

namespace relight {
namespace {

constexpr size_t most_stages = 4;
/// How many nodes a stage may move past.
constexpr int reach = 128;
/// Each strip reads all the weights, so they must stay in the second cache.
constexpr int64_t most_weight_bytes = 768 << 10;

/// The group's contraction or block map, if it has just one.
const Node* core_of(const Node* group) {
  std::vector<Node*> cores = group->block()->nodes();
  std::erase_if(cores, std::not_fn(is_core));
  return cores.size() == 1 ? cores.front() : nullptr;
}

bool has_core_of(const Node* group, Form form) {
  const Node* core = core_of(group);
  return core != nullptr && core->has_form(form);
}

/// A single row, as in decoding a token, is no larger than the operands.
bool multiplies_activations(const Node* group) {
  if (!has_core_of(group, Form::contraction) || has_frozen_weights(core_of(group))) return false;
  const SymSizes& sizes = sizes_of(core_of(group)->output());
  return sizes.size() >= 2 && !identical(sizes[sizes.size() - 2], 1);
}

bool has_cached_weights(const Node* group) {
  if (!has_core_of(group, Form::contraction)) return false;
  const Var* weights = core_of(group)->input(1);
  return typical_count(weights) * item_size(weights->layout()->dtype) <= most_weight_bytes;
}

/// The group that alone uses this one's only result, if nothing between them has an effect.
Node* next_stage(const Node* group) {
  if (group->outputs().size() != 1 || !group->has_uses()) return nullptr;
  const std::vector<Use>& uses = group->output()->uses();
  Node* user = uses.front().node->owner();
  if (user == nullptr || !user->is(NodeKind::fusion_group) || user->parent() != group->parent() ||
      std::ranges::any_of(uses, [&](const Use& use) { return use.node->owner() != user; })) {
    return nullptr;
  }
  int distance = 0;
  for (const Node* node = group; node != user->next(); node = node->next()) {
    if (++distance > reach || has_effect(node)) return nullptr;
  }
  return user;
}

/// The stages of the chain that starts at this group, or none if no chain does.
std::vector<Node*> chain_from(Node* first) {
  const bool is_attention = multiplies_activations(first);
  if (!is_attention && !has_core_of(first, Form::block_map)) return {};
  std::vector<Node*> stages = {first};
  while (stages.size() < most_stages) {
    Node* stage = next_stage(stages.back());
    if (stage == nullptr) break;
    stages.push_back(stage);
    if (is_attention ? multiplies_activations(stage)
                     : stages.size() == 3 && has_core_of(stage, Form::block_map)) {
      return stages;
    }
    const bool may_go_on = is_attention ? std::ranges::none_of(stage->block()->nodes(), is_core)
                                        : stages.size() == 2 && has_cached_weights(stage);
    if (!may_go_on) break;
  }
  return {};
}

void make_chain(Editor& editor, const std::vector<Node*>& stages) {
  Node* last = stages.back();
  const Node* chain = editor.insert(last, [&](Builder& builder) {
    builder.location = stages.front()->location;
    Node* node = builder.node(NodeKind::fusion_group);
    Builder inside(node->add_block());
    Cloner cloner;
    for (const Node* stage : stages) cloner.clone(stage, inside);
    for (Var* output : last->outputs()) {
      node->block()->add_result(cloner.lookup(output, builder.graph()));
      node->add_output(Type::tensor())->set_fact(output->fact());
    }
    return node;
  });
  editor.replace(last, chain->outputs());
  for (size_t index = stages.size() - 1; index-- > 0;) editor.erase(stages[index]);
}

}  // namespace

void chain_groups(Editor& editor) {
  for (Node* node : editor.graph().body()->nodes_recursively()) {
    if (!node->is(NodeKind::fusion_group) || node->parent() == nullptr) continue;
    if (const std::vector<Node*> stages = chain_from(node); !stages.empty())
      make_chain(editor, stages);
  }
}

}  // namespace relight
