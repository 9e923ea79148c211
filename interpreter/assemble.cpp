// From a graph to bytecode: one walk that emits instructions and allocates registers.

#include <algorithm>
#include <stdexcept>

#include "interpreter/bytecode.h"
#include "runtime/containers.h"
#include "runtime/error.h"

namespace relight {
namespace {

using Operands = std::vector<Operand>;

/// The variable whose register this one shares, as its node only passes a value on.
const Var* holder(const Var* var) {
  const auto passes_on = [](const Node* node) {
    return node->is(NodeKind::cast) || node->is(NodeKind::profile) || node->is(NodeKind::bail_out);
  };
  while (passes_on(var->node())) var = var->node()->input();
  return var;
}

bool may_be_reference(const Var* var) { return !var->type->is_subtype_of(*Type::number()); }

size_t slot_of(const Type& type, const std::string& attribute) {
  const std::optional<size_t> slot = type.find_field(attribute);
  check(slot.has_value(), "{} has no attribute '{}'", type.name(), attribute);
  return *slot;
}

std::vector<const Constancy*> watched_flags(const Node* guard) {
  std::vector<const Constancy*> flags;
  const auto* unchanged = guard->check<Unchanged>();
  for (size_t index = 0; unchanged != nullptr && index < guard->inputs().size(); ++index) {
    const Value& value = *guard->input(index)->constant();
    if (value.is_tensor()) {
      flags.push_back(&value.as_tensor().storage()->constancy());
    } else if (value.is(Value::Tag::list)) {
      flags.push_back(&value.as_list().constancy());
    } else {
      const Object& object = value.as_object();
      flags.push_back(&object.constancy(slot_of(*object.type(), unchanged->attributes[index])));
    }
  }
  return flags;
}

class Assembler {
 public:
  /// `compile_kernel` is null for a baseline graph.
  Assembler(const Graph& graph, bool profiling, const KernelCompiler* compile_kernel)
      : graph_(graph),
        profiling_(profiling),
        compile_kernel_(compile_kernel),
        operand_of_(graph.var_count()),
        lifetimes_(graph.var_count()),
        dying_at_(graph.node_count()) {}

  Bytecode assemble() {
    const Block* body = graph_.body();
    find_last_uses(body);
    for (const Lifetime& lifetime : lifetimes_) {
      if (lifetime.var != nullptr) dying_at_[lifetime.last_use->id()].push_back(lifetime.var);
    }
    allocate(body->parameters());
    emit_nodes(body);
    emit(Opcode::finish, body->tail(), operands(body->results()));
    code_.symbol_count = graph_.symbols()->size();
    link_operands();
    return std::move(code_);
  }

 private:
  struct Lifetime {
    const Var* var = nullptr;
    /// In the block of the definition. For a variable without uses, the definition itself.
    const Node* last_use = nullptr;
    /// Whether a block of `last_use` needs the value.
    bool is_used_inside = false;
  };

  struct PendingOperands {
    Operands inputs, outputs, drops;
  };

  void find_last_uses(const Block* block) {
    for (Node* node = block->head(); node != nullptr; node = node->next()) {
      for (const Var* input : node->inputs()) {
        Lifetime& lifetime = lifetimes_[holder(input)->id()];
        if (lifetime.var == nullptr) continue;
        lifetime.last_use = node->ancestor_in(lifetime.var->node()->parent());
        lifetime.is_used_inside = lifetime.last_use != node;
      }
      for (const Block* nested : node->blocks()) find_last_uses(nested);
      if (node->is(NodeKind::constant) || node->is(NodeKind::uninitialized)) continue;
      for (const Var* output : node->outputs()) {
        if (holder(output) == output) lifetimes_[output->id()] = {output, node};
      }
    }
  }

  void emit_nodes(const Block* block) {
    emit_drops(block->head());
    for (const Node* node : block->nodes()) {
      const size_t before = pending_.size();
      emit_node(node);
      if (pending_.size() > before && node->blocks().empty()) {
        pending_.back().drops = release(dying_at_[node->id()]);
      } else {
        emit_drops(node);
      }
    }
  }

  void emit_node(const Node* node) {
    switch (node->kind()) {
      case NodeKind::constant:
        operand_of_[node->output()->id()] = constant(node->get<Value>());
        return;
      case NodeKind::uninitialized:
        operand_of_[node->output()->id()] = constant({});
        return;
      case NodeKind::call:
        return emit_plain(call_opcode(*node->op()), node);
      case NodeKind::branch:
        return emit_branch(node);
      case NodeKind::loop:
        return emit_loop(node);
      case NodeKind::make_tuple:
        return emit_plain(Opcode::make_tuple, node);
      case NodeKind::make_list:
        return emit_plain(Opcode::make_list, node);
      case NodeKind::make_dict:
        return emit_plain(Opcode::make_dict, node);
      case NodeKind::make_object:
        return emit_plain(Opcode::make_object, node);
      case NodeKind::unpack_tuple:
      case NodeKind::unpack_list:
        return emit_plain(Opcode::unpack, node);
      case NodeKind::get_attribute:
        return emit_attribute_access(Opcode::get_attribute, node);
      case NodeKind::set_attribute:
        return emit_attribute_access(Opcode::set_attribute, node);
      case NodeKind::is_instance:
        return emit_plain(Opcode::is_instance, node);
      case NodeKind::cast:
        return;
      case NodeKind::resume_point:
        if (profiling_ && is_loop_header(node)) emit_plain(Opcode::loop_header, node);
        return;
      case NodeKind::profile:
        if (profiling_) emit(Opcode::profile, node, operands(node->inputs()));
        return;
      case NodeKind::bail_out:
        return emit_guard(node);
      case NodeKind::evaluate:
        return emit_plain(Opcode::evaluate, node);
      case NodeKind::view:
        return emit_plain(Opcode::view, node);
      case NodeKind::fusion_group:
        return emit_group(node);
      case NodeKind::parameters:
      case NodeKind::results:
      case NodeKind::guard:
        break;
    }
    throw std::logic_error(fmt::format("{} has no bytecode", node->name()));
  }

  Opcode call_opcode(const Operator& op) const {
    if (op.traits.is_product && compile_kernel_ != nullptr) return Opcode::call_product;
    const bool makes_tensor = std::ranges::any_of(op.schema.results, [](const Parameter& result) {
      return result.type->is(Type::Kind::tensor);
    });
    return makes_tensor && op.form != Form::view ? Opcode::call_tensor_op : Opcode::call;
  }

  static bool is_loop_header(const Node* resume_point) {
    const Node* earlier = resume_point->previous();
    while (!earlier->is(NodeKind::parameters) && !earlier->is(NodeKind::resume_point)) {
      earlier = earlier->previous();
    }
    const Node* owner = resume_point->owner();
    return earlier->is(NodeKind::parameters) && owner != nullptr && owner->is(NodeKind::loop);
  }

  void emit_plain(Opcode opcode, const Node* node) {
    emit(opcode, node, operands(node->inputs()), allocate(node->outputs()));
  }

  void emit_attribute_access(Opcode opcode, const Node* node) {
    emit_plain(opcode, node);
    code_.instructions.back().immediate = slot_of(*node->input()->type, node->get<std::string>());
  }

  void emit_branch(const Node* branch) {
    const Operands outputs = allocate(branch->outputs());
    const size_t test = emit(Opcode::jump_unless, branch, operands(branch->inputs()));
    emit_nodes(branch->block(0));
    emit_results(branch->block(0), outputs);
    const size_t skip = emit(Opcode::jump, branch);
    land(test);
    emit_nodes(branch->block(1));
    emit_results(branch->block(1), outputs);
    land(skip);
  }

  /// The counter, the limit, the condition and the carried values each keep one register
  /// throughout, and the loop's outputs are the last of these.
  void emit_loop(const Node* loop) {
    const Block* body = loop->block();
    Operands state = {new_register(), new_register(), new_register()};
    const Operands carried = allocate(loop->outputs());
    state.insert(state.end(), carried.begin(), carried.end());
    operand_of_[body->parameters()[0]->id()] = state[0];
    for (size_t index = 0; index < carried.size(); ++index) {
      operand_of_[body->parameters()[index + 1]->id()] = carried[index];
    }

    Operands initial = operands(loop->inputs());
    initial.insert(initial.begin(), constant(0));
    emit(Opcode::assign, loop, std::move(initial), state);
    std::vector<const Var*>& dying = dying_at_[loop->id()];
    const auto only_initial = std::ranges::partition(dying, [&](const Var* var) {
      return var->node() == loop || lifetimes_[var->id()].is_used_inside;
    });
    pending_.back().drops = release({only_initial.begin(), only_initial.end()});
    dying.erase(only_initial.begin(), only_initial.end());

    const size_t test = emit(Opcode::loop_test, loop, {state[0], state[1], state[2]});
    emit_nodes(body);
    emit_results(body, {state.begin() + 2, state.end()});
    code_.instructions[emit(Opcode::loop_next, loop, {state[0]})].immediate = test;
    land(test);
    free_registers_.insert(free_registers_.end(), state.begin(), state.begin() + 3);
  }

  void emit_results(const Block* block, const Operands& targets) {
    if (targets.empty()) return;
    emit(Opcode::assign, block->tail(), operands(block->results()), targets);
    pending_.back().drops = release(dying_at_[block->tail()->id()]);
  }

  void emit_guard(const Node* guard) {
    const size_t test = emit(Opcode::guard, guard, operands(guard->inputs()));
    emit_nodes(guard->block());
    const size_t exit = emit(Opcode::bail_out, guard, operands(guard->block()->results()));
    release(dying_at_[guard->block()->tail()->id()]);
    code_.instructions[exit].immediate = code_.exit_count();
    code_.watched.push_back(watched_flags(guard));
    land(test);
  }

  void emit_group(const Node* group) {
    CompiledGroup compiled{plan_group(group)};
    for (const Launch& launch : compiled.plan.launches) {
      compiled.functions.push_back((*compile_kernel_)(launch.kernel));
    }
    const Operands outputs = allocate(group->outputs());
    const size_t launch = emit(Opcode::launch, group, operands(compiled.plan.inputs), outputs);
    if (compiled.plan.disjoint.empty()) {
      pending_.back().drops = release(std::exchange(dying_at_[group->id()], {}));
    } else {
      emit_nodes(group->block());
      emit_results(group->block(), outputs);
    }
    compiled.next = pending_.size();
    code_.instructions[launch].immediate = code_.groups.size();
    code_.groups.push_back(std::move(compiled));
  }

  void emit_drops(const Node* node) {
    Operands drops = release(dying_at_[node->id()]);
    if (!drops.empty()) pending_[emit(Opcode::drop, node)].drops = std::move(drops);
  }

  size_t emit(Opcode opcode, const Node* node, Operands inputs = {}, Operands outputs = {}) {
    code_.instructions.push_back({.opcode = opcode, .node = node});
    pending_.push_back({std::move(inputs), std::move(outputs)});
    return pending_.size() - 1;
  }

  /// Makes an earlier instruction jump to the next one.
  void land(size_t jump) { code_.instructions[jump].immediate = pending_.size(); }

  Operand constant(Value value) {
    code_.constants.push_back(std::move(value));
    return ~static_cast<Operand>(code_.constants.size() - 1);
  }

  Operands operands(std::span<Var* const> vars) const {
    Operands result;
    for (const Var* var : vars) result.push_back(operand_of_[holder(var)->id()]);
    return result;
  }

  Operand new_register() {
    if (free_registers_.empty()) return static_cast<Operand>(code_.register_count++);
    const Operand reused = free_registers_.back();
    free_registers_.pop_back();
    return reused;
  }

  Operands allocate(std::span<Var* const> vars) {
    for (const Var* var : vars) operand_of_[var->id()] = new_register();
    return operands(vars);
  }

  /// Frees the variables' registers, and returns those that must be cleared.
  Operands release(const std::vector<const Var*>& vars) {
    Operands drops;
    for (const Var* var : vars) {
      const Operand operand = operand_of_[var->id()];
      const bool is_loop_state =
          var->node()->is(NodeKind::parameters) && var->node()->owner() != nullptr;
      if (!is_loop_state) free_registers_.push_back(operand);
      if (may_be_reference(var)) drops.push_back(operand);
    }
    return drops;
  }

  void link_operands() {
    size_t total = 0;
    for (const auto& [inputs, outputs, drops] : pending_) {
      total += inputs.size() + outputs.size() + drops.size();
    }
    code_.operands = std::make_unique<Operand[]>(total);
    Operand* next = code_.operands.get();
    const auto store = [&](const Operands& operands) {
      const Operand* first = std::exchange(next, std::ranges::copy(operands, next).out);
      return std::span(first, operands.size());
    };
    for (size_t index = 0; index < pending_.size(); ++index) {
      code_.instructions[index].inputs = store(pending_[index].inputs);
      code_.instructions[index].outputs = store(pending_[index].outputs);
      code_.instructions[index].drops = store(pending_[index].drops);
    }
  }

  const Graph& graph_;
  const bool profiling_;
  const KernelCompiler* compile_kernel_;
  Bytecode code_;
  std::vector<PendingOperands> pending_;
  Operands operand_of_;
  Operands free_registers_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::vector<const Var*>> dying_at_;
};

}  // namespace

Bytecode compile_baseline(const Graph& graph, bool profiling) {
  return Assembler(graph, profiling, nullptr).assemble();
}

Bytecode compile_optimized(const Graph& graph, const KernelCompiler& compile_kernel) {
  return Assembler(graph, false, &compile_kernel).assemble();
}

}  // namespace relight
