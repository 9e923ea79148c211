#include "compiler/frontend/finishing/grids.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/builder.h"

namespace relight::frontend {
namespace {

bool may_hold_tensors(const Var* var) {
  const Type& type = *var->type;
  const auto is_tensor = [](const TypePtr& each) { return each->is(Type::Kind::tensor); };
  return is_tensor(var->type) ||
         (!type.is(Type::Kind::dict) && std::ranges::any_of(type.elements(), is_tensor));
}

int64_t count_writers(const Var* list) {
  return std::ranges::count_if(list->uses(), [](const Use& use) {
    const Operator* op = use.node->op();
    return op != nullptr && use.index < op->schema.arguments.size() &&
           op->schema.arguments[use.index].is_written;
  });
}

bool only_grows(const Var* list) {
  return count_writers(list) == std::ranges::count_if(list->uses(), [](const Use& use) {
           return use.index == 0 && use.node->op() != nullptr && use.node->op()->traits.appends;
         });
}

/// Gives null unless the list starts as a literal.
const Node* literal_behind(const Var* list) {
  while (list->node()->is(NodeKind::cast)) list = list->node()->input();
  return list->node()->is(NodeKind::make_list) ? list->node() : nullptr;
}

bool is_empty_literal(const Var* list) {
  const Node* literal = literal_behind(list);
  return literal != nullptr && literal->inputs().empty();
}

class GridConnector {
 public:
  void visit(const Block* block) {
    for (Node* node : block->nodes()) {
      for (const Block* nested : node->blocks()) visit(nested);
      if (node->name() == "relight::with_grid") {
        set(node->input(0), node->input(1)->constant() == nullptr ? node->input(1) : nullptr);
        replace(node, node->input(0));
      } else if (node->name() == "relight::grid_of") {
        replace(node, answer(node->input(), node));
      } else if (!grids_.empty()) {
        pass_on(node);
      }
    }
  }

 private:
  static void replace(Node* node, Var* value) {
    node->output()->replace_uses_with(value);
    node->erase();
  }

  Var* grid_of(const Var* var) const {
    const auto found = grids_.find(var);
    return found != grids_.end() ? found->second : nullptr;
  }

  Var* answer(const Var* var, Node* user) const {
    return grid_of(var) != nullptr ? grid_of(var) : Builder(user).constant({});
  }

  void set(const Var* var, Var* grid) {
    if (grid != nullptr) {
      grids_[var] = grid;
    } else {
      grids_.erase(var);
    }
  }

  /// A list that changes may come to hold tensors of several grids.
  void give_results(const Node* node, Var* grid) {
    for (const Var* output : node->outputs()) {
      if (may_hold_tensors(output) &&
          (!output->type->is(Type::Kind::list) || count_writers(output) == 0))
        set(output, grid);
    }
  }

  void pass_on(Node* node) {
    if (node->is(NodeKind::branch)) return merge(node);
    if (node->op() != nullptr && node->op()->traits.appends) return note_append(node);
    // PyTorch puts all the parts of a concatenation on the grid of the first.
    const Node* parts =
        node->has_form(Form::concatenation) ? literal_behind(node->input()) : nullptr;
    if (parts != nullptr && !parts->inputs().empty() && only_grows(node->input()))
      return give_results(node, grid_of(parts->input()));
    const auto first = std::ranges::find_if(
        node->inputs(), [&](const Var* input) { return grids_.contains(input); });
    if (first == node->inputs().end()) return;
    Var* grid = grid_of(*first);
    switch (node->kind()) {
      case NodeKind::make_list:
      case NodeKind::make_tuple:
        if (std::ranges::all_of(node->inputs(), [&](const Var* item) {
              return !may_hold_tensors(item) || grid_of(item) == grid;
            }))
          give_results(node, grid);
        return;
      case NodeKind::call:
        return give_results(node, grid_behind(node, grid));
      case NodeKind::cast:
      case NodeKind::unpack_list:
      case NodeKind::unpack_tuple:
        return give_results(node, grid);
      default:
        return;
    }
  }

  /// PyTorch gives a function with a fixed range the grid that spans it.
  static Var* grid_behind(Node* call, Var* operands_grid) {
    const std::string_view name = call->name();
    const bool is_tanh = name == "aten::tanh";
    if (!is_tanh && name != "aten::sigmoid" && name != "aten::hardsigmoid") return operands_grid;
    constexpr int64_t quint8 = 13;
    Builder builder(call);
    return builder.tuple({builder.constant((is_tanh ? 2.0 : 1.0) / 256),
                          builder.constant(is_tanh ? 128 : 0), builder.constant(quint8)});
  }

  /// This is how `chunk` and `split` gather their parts.
  void note_append(const Node* append) {
    const Var* list = append->input(0);
    Var* grid = grid_of(append->input(1));
    if (grid != nullptr && is_empty_literal(list) && count_writers(list) == 1 &&
        grid->node()->dominates(list->node()))
      set(list, grid);
  }

  /// Gives the branch a further output for each whose arms do not agree on a grid.
  void merge(Node* branch) {
    for (size_t index = 0, count = branch->outputs().size(); index < count; ++index) {
      std::vector<Var*> grids;
      for (const Block* arm : branch->blocks()) {
        const Var* result = arm->results()[index];
        if (!result->node()->is(NodeKind::uninitialized)) grids.push_back(grid_of(result));
      }
      const Var* output = branch->output(index);
      const bool may_change = output->type->is(Type::Kind::list) && count_writers(output) > 0;
      if (may_change || std::ranges::all_of(grids, std::logical_not())) continue;
      if (grids.front() == grids.back() && grids.front()->node()->dominates(branch)) {
        set(output, grids.front());
        continue;
      }
      for (Block* arm : branch->blocks())
        arm->add_result(answer(arm->results()[index], arm->tail()));
      set(output, branch->add_output(Type::optional(
                      Type::tuple({Type::floating(), Type::integer(), Type::integer()}))));
    }
  }

  std::unordered_map<const Var*, Var*> grids_;
};

}  // namespace

void connect_grids(Graph& graph) { GridConnector().visit(graph.body()); }

}  // namespace relight::frontend
