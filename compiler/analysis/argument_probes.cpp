#include "compiler/analysis/argument_probes.h"

namespace relight {
namespace {

/// The constant index or key by which the node takes this output from its first operand.
std::optional<Value> key_of(const Var* item) {
  const Node* node = item->node();
  if (node->is(NodeKind::unpack_tuple) || node->is(NodeKind::unpack_list))
    return static_cast<int64_t>(item->index());
  const bool takes_item = node->is(NodeKind::call) && node->inputs().size() == 2 &&
                          !node->op()->writes() &&
                          node->op()->schema.results.front().type->is(Type::Kind::variable);
  if (!takes_item) return std::nullopt;
  const Value* key = node->input(1)->constant();
  return key != nullptr ? std::optional(*key) : std::nullopt;
}

}  // namespace

std::optional<ArgumentProbe> probe_for(const Var* var) {
  const Node* node = var->node();
  if (node == node->graph().body()->head())
    return ArgumentProbe{.parameter = static_cast<uint32_t>(var->index())};
  if (node->is(NodeKind::cast) || node->is(NodeKind::guard)) return probe_for(node->input());
  const std::optional<Value> key = key_of(var);
  std::optional<ArgumentProbe> probe = key ? probe_for(node->input()) : std::nullopt;
  if (probe) probe->path.push_back(*key);
  return probe;
}

}  // namespace relight
