#include "compiler/autograd/survey.h"

#include "compiler/autograd/tokens.h"
#include "compiler/passes/tape_operators.h"

namespace relight {

GradientSurvey::GradientSurvey(const Graph& graph) {
  for (const Node* statement : graph.body()->nodes()) {
    bool has_tape_operator = false;
    for_each_within(statement, [&](const Node* node) {
      if (node->is(NodeKind::resume_point))
        points_behind_gradients.insert(node->get<Resume>().index);
      if (node->is(NodeKind::profile)) {
        if (const auto* guess = std::get_if<TensorGuess>(&node->get<Guess>()))
          roles_[node->site] = guess->role;
        sites_[node->input()] = node->site;
      }
      if (!uses_tape(node)) return;
      has_tape_operator = true;
      if (site == Node::no_site) std::tie(site, is_blamed) = std::pair(node->site, node->is_blamed);
    });
    if (has_tape_operator) points_behind_gradients.clear();
  }
}

GradientRole GradientSurvey::role_of(const Var* tensor) const {
  const auto profiled = sites_.find(tensor);
  const Node* guard = layout_guard_of(tensor);
  if (profiled == sites_.end() && guard == nullptr) return GradientRole::none;
  const auto seen = roles_.find(profiled != sites_.end() ? profiled->second : guard->site);
  return seen != roles_.end() ? seen->second : GradientRole::none;
}

}  // namespace relight
