#include "compiler/frontend/finishing/grids.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/frontend/emitter.h"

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

/// The item of a list that an operator picks, or for a concatenation the first, on whose grid
/// PyTorch puts all the others. Gives null where that is not known.
const Var* leading_item(const Node* node) {
  const bool picks = node->name() == "aten::__getitem__" && node->input(1)->constant() != nullptr;
  if (!picks && !node->has_form(Form::concatenation)) return nullptr;
  const Node* literal = literal_behind(node->input());
  if (literal == nullptr || !only_grows(node->input())) return nullptr;
  const int64_t index = picks ? node->input(1)->constant()->as_int() : 0;
  return index >= 0 && index < std::ssize(literal->inputs()) ? literal->input(index) : nullptr;
}

class GridConnector {
 public:
  void visit(const Block* block) {
    Var* const latest_outside = latest_;
    for (Node* node : block->nodes()) {
      if (node->is(NodeKind::loop)) {
        carry_through(node);
        continue;
      }
      for (const Block* nested : node->blocks()) visit(nested);
      if (node->name() == "relight::with_grid") {
        Var* grid = node->input(1)->constant() == nullptr ? node->input(1) : nullptr;
        if (grid != nullptr) latest_ = grid;
        set(node->input(0), grid);
        replace(node, node->input(0));
      } else if (node->name() == "relight::grid_of") {
        replace(node, answer(node->input(), node));
      } else if (node->name() == "relight::grid_near") {
        replace(node, grid_of(node->input()) != nullptr || latest_ == nullptr
                          ? answer(node->input(), node)
                          : latest_);
      } else if (!grids_.empty()) {
        pass_on(node);
      }
    }
    latest_ = latest_outside;
  }

 private:
  static TypePtr grid_type() {
    return Type::optional(Type::tuple({Type::floating(), Type::integer(), Type::integer()}));
  }

  /// A loop carries the grid of each tensor that enters it with one, unless it stays the same.
  void carry_through(Node* loop) {
    Block* body = loop->block();
    const size_t count = loop->outputs().size();
    std::vector<Var*> carried(count);
    for (size_t index = 0; index < count; ++index) {
      if (grid_of(loop->input(index + 2)) == nullptr ||
          !loop->output(index)->type->is(Type::Kind::tensor))
        continue;
      carried[index] = body->add_parameter(grid_type());
      set(body->parameters()[index + 1], carried[index]);
    }
    visit(body);
    // One tensor may take over another's grid, so none is replaced before all are known.
    std::vector<bool> stays(count);
    for (size_t index = 0; index < count; ++index) {
      if (carried[index] == nullptr) continue;
      const Var* result = body->results()[index + 1];
      stays[index] = grid_of(result) == carried[index];
      if (stays[index]) {
        set(loop->output(index), grid_of(loop->input(index + 2)));
        continue;
      }
      loop->add_input(grid_of(loop->input(index + 2)));
      body->add_result(answer(result, body->tail()));
      set(loop->output(index), loop->add_output(grid_type()));
    }
    for (size_t index = 0; index < count; ++index) {
      if (!stays[index]) continue;
      carried[index]->replace_uses_with(grid_of(loop->input(index + 2)));
      body->head()->remove_output(carried[index]->index());
    }
  }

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
    if (node->op() != nullptr && node->op()->traits.overwrites) return note_overwrite(node);
    if (const Var* item = leading_item(node)) return give_results(node, grid_of(item));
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
    Emitter emit{Builder(call)};
    return emit.call("relight::grid_for_range", {operands_grid, emit.constant(is_tanh)});
  }

  /// A tensor takes the grid of what is copied over it. That is unknown behind a write which may
  /// not happen.
  void note_overwrite(const Node* write) {
    const Var* target = write->input(0);
    Var* grid = grid_of(write->input(1));
    if (grid_of(target) == nullptr) return;
    if (grid == nullptr || grid == grid_of(target)) return give_results(write, grid_of(target));
    set(target, write->parent() == target->node()->parent() ? grid : nullptr);
    give_results(write, grid);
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
      set(output, branch->add_output(grid_type()));
    }
  }

  std::unordered_map<const Var*, Var*> grids_;
  /// The last grid that was made on every path to here.
  Var* latest_ = nullptr;
};

}  // namespace

void connect_grids(Graph& graph) { GridConnector().visit(graph.body()); }

}  // namespace relight::frontend
