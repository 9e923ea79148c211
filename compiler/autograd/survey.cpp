#include "compiler/autograd/survey.h"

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
          roles[node->site] = guess->role;
      }
      if (!uses_tape(node)) return;
      has_tape_operator = true;
      if (site == Node::no_site) std::tie(site, is_blamed) = std::pair(node->site, node->is_blamed);
    });
    if (has_tape_operator) points_behind_gradients.clear();
  }
}

}  // namespace relight
