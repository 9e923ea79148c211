#include "compiler/frontend/finishing/nested_tensors.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/builder.h"

namespace relight::frontend {
namespace {

class MaskConnector {
 public:
  void visit(const Block* block) {
    for (Node* node : block->nodes()) {
      for (const Block* nested : node->blocks()) visit(nested);
      if (node->is(NodeKind::branch)) {
        merge(node);
      } else if (node->is(NodeKind::cast) && masks_.contains(node->input())) {
        masks_.emplace(node->output(), masks_.at(node->input()));
      } else if (node->name() == "relight::with_padding") {
        if (node->input(1)->constant() == nullptr) masks_[node->input(0)] = node->input(1);
        replace(node, node->input(0));
      } else if (node->name() == "relight::padding_of") {
        replace(node, mask_of(node->input(), node));
      }
    }
  }

 private:
  static void replace(Node* node, Var* value) {
    node->output()->replace_uses_with(value);
    node->erase();
  }

  Var* mask_of(const Var* tensor, Node* user) const {
    const auto found = masks_.find(tensor);
    return found != masks_.end() ? found->second : Builder(user).constant({});
  }

  /// Gives the branch a further output for each that may be nested.
  void merge(Node* branch) {
    for (size_t index = 0, count = branch->outputs().size(); index < count; ++index) {
      const auto is_nested = [&](const Block* arm) {
        return masks_.contains(arm->results()[index]);
      };
      if (std::ranges::none_of(branch->blocks(), is_nested)) continue;
      for (Block* arm : branch->blocks()) {
        arm->add_result(mask_of(arm->results()[index], arm->tail()));
      }
      Var* mask = branch->add_output(Type::optional(Type::tensor()));
      masks_.emplace(branch->output(index), mask);
    }
  }

  std::unordered_map<const Var*, Var*> masks_;
};

}  // namespace

void connect_padding_masks(Graph& graph) { MaskConnector().visit(graph.body()); }

}  // namespace relight::frontend
