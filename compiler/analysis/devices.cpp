#include "compiler/analysis/devices.h"

#include <algorithm>

#include "compiler/analysis/facts.h"

namespace relight {
namespace {

/// The operands, with its items in place of a list that is made in the graph.
std::vector<const Var*> operands_and_items(const Node* node) {
  std::vector<const Var*> all;
  for (const Var* input : node->inputs()) {
    if (input->node()->is(NodeKind::make_list)) {
      all.insert(all.end(), input->node()->inputs().begin(), input->node()->inputs().end());
    } else {
      all.push_back(input);
    }
  }
  return all;
}

}  // namespace

std::optional<bool> runs_on_host(const Node* call) {
  if (!DeviceScope::is_gpu()) return false;
  std::vector<const Var*> tensors = operands_and_items(call);
  std::erase_if(tensors, [](const Var* var) {
    const bool is_none = var->constant() != nullptr && var->constant()->is_none();
    return is_none || !is_tensor_or_none(*var->type);
  });
  const auto may_be_on_host = [](const Var* var) {
    return var->layout() == nullptr || is_on_host(var);
  };
  const auto verdict = [&](const auto& counts_as_host) {
    return call->op()->runs_on_host(
        !tensors.empty() && counts_as_host(tensors.front()),
        !tensors.empty() && std::ranges::all_of(tensors, counts_as_host));
  };
  const bool surely = verdict(is_on_host);
  return surely == verdict(may_be_on_host) ? std::optional(surely) : std::nullopt;
}

bool touches_host(const Node* node) {
  return DeviceScope::is_gpu() && (std::ranges::any_of(node->outputs(), is_on_host) ||
                                   std::ranges::any_of(operands_and_items(node), is_on_host));
}

}  // namespace relight
