// From a graph to bytecode: one walk that emits instructions and allocates registers.

#include <algorithm>
#include <map>
#include <stdexcept>

#include "compiler/analysis/fusion_group.h"
#include "compiler/ir/speculation.h"
#include "interpreter/bytecode/bytecode.h"
#include "interpreter/bytecode/lifetimes.h"
#include "interpreter/bytecode/memory_plan.h"
#include "interpreter/gpu/gpu_plan.h"
#include "interpreter/gpu/link.h"
#include "interpreter/native/choose_loops.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

using Operands = std::vector<Operand>;

bool may_be_reference(const Var* var) { return !var->type->is_subtype_of(*Type::number()); }

size_t slot_of(const Type& type, const std::string& attribute) {
  const std::optional<size_t> slot = type.find_field(attribute);
  check(slot.has_value(), "{} has no attribute '{}'", type.name(), attribute);
  return *slot;
}

/// Returns the position that the item gets.
template <class Item, class... Arguments>
uint32_t append(std::vector<Item>& items, Arguments&&... arguments) {
  items.emplace_back(std::forward<Arguments>(arguments)...);
  return items.size() - 1;
}

/// Whether one assignment would overwrite what another has yet to read.
bool interferes(const Operands& sources, const Operands& targets) {
  for (size_t index = 0; index < targets.size(); ++index) {
    const int own_reads = sources[index] == targets[index] ? 1 : 0;
    if (std::ranges::count(sources, targets[index]) > own_reads) return true;
  }
  return false;
}

class Assembler {
 public:
  /// `backend` is null for a baseline graph.
  Assembler(const Graph& graph, Lifetimes lifetimes, const MemoryPlan& memory, bool profiling,
            const Backend* backend, GpuPlan gpu = {})
      : graph_(graph),
        profiling_(profiling),
        backend_(backend),
        operand_of_(graph.var_count()),
        lifetimes_(std::move(lifetimes)),
        memory_(memory),
        gpu_(std::move(gpu)) {}

  Bytecode assemble() {
    const Block* body = graph_.body();
    allocate(body->parameters());
    emit_nodes(body);
    emit(Opcode::finish, body->tail(), operands(body->results()));
    code_.symbols = graph_.symbols();
    code_.symbol_count = graph_.symbols()->size();
    code_.buffer_count = memory_.buffer_count;
    link_operands();
    return std::move(code_);
  }

 private:
  struct PendingOperands {
    Operands inputs, outputs, drops;
  };

  std::vector<const Var*>& dying_at(const Node* node) { return lifetimes_.dying_at[node->id()]; }

  void emit_nodes(const Block* block) {
    emit_drops(block->head());
    std::optional<size_t> replay;
    for (const Node* node : block->nodes()) {
      if (gpu_.stretch_starts.contains(node)) replay = emit(Opcode::replay, node);
      const size_t before = pending_.size();
      emit_node(node);
      if (pending_.size() > before && node->blocks().empty()) {
        std::ranges::copy(release(dying_at(node)), std::back_inserter(pending_.back().drops));
      } else {
        emit_drops(node);
      }
      if (gpu_.stretch_ends.contains(node)) {
        emit(Opcode::record, node);
        land(replay.value());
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
        return memory_.groups.contains(node) ? emit_group(node) : emit_call(node);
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
        return emit_plain(Opcode::make_object, node, append(code_.types, node->output()->type));
      case NodeKind::unpack_tuple:
      case NodeKind::unpack_list:
        return emit_plain(Opcode::unpack, node);
      case NodeKind::get_attribute:
        return emit_attribute_access(Opcode::get_attribute, node);
      case NodeKind::set_attribute:
        return emit_attribute_access(Opcode::set_attribute, node);
      case NodeKind::is_instance:
        return emit_plain(Opcode::is_instance, node, append(code_.types, node->get<TypePtr>()));
      case NodeKind::cast:
        return;
      case NodeKind::resume_point:
        if (profiling_ && is_loop_header(node))
          emit_plain(Opcode::loop_header, node, node->get<Resume>().index);
        return;
      case NodeKind::profile:
        if (profiling_)
          code_.instructions[emit(Opcode::profile, node, operands(node->inputs()))].immediate =
              node->site;
        return;
      case NodeKind::bail_out:
        return emit_guard(node);
      case NodeKind::evaluate:
        return emit_plain(Opcode::evaluate, node,
                          append(code_.sizes, std::get<SymInt>(node->output()->fact())));
      case NodeKind::view:
        return emit_plain(Opcode::view, node, append(code_.layouts, *node->output()->layout()));
      case NodeKind::element:
        return emit_plain(Opcode::element, node);
      case NodeKind::fusion_group:
        return emit_group(node);
      case NodeKind::parameters:
      case NodeKind::results:
      case NodeKind::guard:
        break;
    }
    throw std::logic_error(fmt::format("{} has no bytecode", node->name()));
  }

  void emit_call(const Node* call) {
    emit_plain(call_opcode(*call->op()), call, dying_operands(call));
  }

  uint32_t dying_operands(const Node* call) {
    if (call->op()->form != Form::pointwise) return 0;
    uint32_t bits = 0;
    for (size_t index = 0; index < call->inputs().size(); ++index) {
      if (std::ranges::count(dying_at(call), holder(call->input(index))) > 0) bits |= 1U << index;
    }
    return bits;
  }

  Opcode call_opcode(const Operator& op) const {
    if (op.run_on_numbers != nullptr) return Opcode::compute;
    if (op.traits.is_product && backend_ != nullptr) return Opcode::call_product;
    return op.computes_tensor() ? Opcode::call_tensor_op : Opcode::call;
  }

  static bool is_loop_header(const Node* resume_point) {
    const Node* earlier = resume_point->previous();
    while (!earlier->is(NodeKind::parameters) && !earlier->is(NodeKind::resume_point)) {
      earlier = earlier->previous();
    }
    const Node* owner = resume_point->owner();
    return earlier->is(NodeKind::parameters) && owner != nullptr && owner->is(NodeKind::loop);
  }

  void emit_plain(Opcode opcode, const Node* node, uint32_t immediate = 0) {
    emit(opcode, node, operands(node->inputs()), allocate(node->outputs()));
    code_.instructions.back().immediate = immediate;
  }

  void emit_attribute_access(Opcode opcode, const Node* node) {
    emit_plain(opcode, node, slot_of(*node->input()->type, node->get<std::string>()));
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
    Operands state = {new_register(DType::int64), new_register(DType::int64),
                      new_register(DType::boolean)};
    const Operands carried = allocate(loop->outputs());
    state.insert(state.end(), carried.begin(), carried.end());
    operand_of_[body->parameters()[0]->id()] = state[0];
    for (size_t index = 0; index < carried.size(); ++index) {
      operand_of_[body->parameters()[index + 1]->id()] = carried[index];
    }

    Operands initial = operands(loop->inputs());
    initial.insert(initial.begin(), constant(0));
    std::vector<const Var*>& dying = dying_at(loop);
    const auto only_initial = std::ranges::partition(dying, [&](const Var* var) {
      return var->node() == loop || lifetimes_.is_used_inside[var->id()];
    });
    emit_assign(loop, initial, state, release({only_initial.begin(), only_initial.end()}));
    dying.erase(only_initial.begin(), only_initial.end());

    const Operands control(state.begin(), state.begin() + 3);
    const size_t test = emit(Opcode::loop_test, loop, control);
    emit_nodes(body);
    emit_results(body, {state.begin() + 2, state.end()});
    code_.instructions[emit(Opcode::loop_next, loop, control)].target = test + 1;
    land(test);
    for (const Operand each : control) free_register(each);
  }

  void emit_results(const Block* block, const Operands& targets) {
    const Node* tail = block->tail();
    const Operands sources = operands(block->results());
    if (!interferes(sources, targets)) {
      return emit_assign(tail, sources, targets, release(dying_at(tail)));
    }
    Operands between;
    for (const Operand target : targets)
      between.push_back(new_register(code_.register_dtypes[target]));
    emit_assign(tail, sources, between, release(dying_at(tail)));
    emit_assign(tail, between, targets, between);
    for (const Operand each : between) free_register(each);
  }

  /// The assignments do not interfere, and `dying` are among the sources.
  void emit_assign(const Node* node, const Operands& sources, const Operands& targets,
                   Operands dying) {
    Operands copied, copied_to, moved, moved_to;
    for (size_t index = 0; index < sources.size(); ++index) {
      const bool moves = std::erase(dying, sources[index]) > 0;
      if (sources[index] == targets[index]) continue;
      (moves ? moved : copied).push_back(sources[index]);
      (moves ? moved_to : copied_to).push_back(targets[index]);
    }
    copied.insert(copied.end(), moved.begin(), moved.end());
    copied_to.insert(copied_to.end(), moved_to.begin(), moved_to.end());
    if (copied.empty()) return;
    pending_[emit(Opcode::assign, node, copied, copied_to)].drops = moved;
  }

  void emit_guard(const Node* guard) {
    const uint32_t check = append(code_.checks, guard);
    const size_t test =
        emit(Opcode::guard, guard,
             guard->inputs().empty() ? Operands{constant({})} : operands(guard->inputs()));
    emit_nodes(guard->block());
    const size_t exit = emit(Opcode::bail_out, guard, operands(guard->block()->results()));
    release(dying_at(guard->block()->tail()));
    code_.instructions[test].immediate = code_.instructions[exit].immediate = check;
    land(test);
  }

  void emit_group(const Node* node) {
    const PlannedGroup& group = memory_.groups.at(node);
    const Operands outputs = allocate(in_registers(node->outputs()));
    const size_t launch =
        emit(Opcode::launch, node, operands(in_registers(group.plan.inputs)), outputs);
    code_.instructions[launch].immediate = append(code_.groups, group, swaps_for(group), *backend_);
    if (group.plan.is_always_launched()) {
      pending_.back().drops = release(std::exchange(dying_at(node), {}));
    } else {
      emit_nodes(node->block());
      emit_results(node->block(), outputs);
    }
    land(launch);
  }

  std::vector<Var*> in_registers(std::span<Var* const> vars) const {
    std::vector<Var*> kept(vars.begin(), vars.end());
    std::erase_if(kept, [&](const Var* var) { return memory_.buffer_of.contains(var); });
    return kept;
  }

  std::vector<std::optional<CompiledGroup::Swap>> swaps_for(const PlannedGroup& group) {
    std::vector<std::optional<CompiledGroup::Swap>> swaps(group.donors.size());
    for (size_t index = 0; index < swaps.size(); ++index) {
      if (const Var* donor = group.donors[index]) {
        // The spare lasts through the whole loop, so no register that has been in use will do.
        swaps[index] = {operand_of_[holder(donor)->id()], unused_register()};
      }
    }
    return swaps;
  }

  void emit_drops(const Node* node) {
    Operands drops = release(dying_at(node));
    if (!drops.empty()) pending_[emit(Opcode::drop, node)].drops = std::move(drops);
  }

  size_t emit(Opcode opcode, const Node* node, Operands inputs = {}, Operands outputs = {}) {
    code_.instructions.push_back({.opcode = opcode, .op = node->op()});
    code_.origins.push_back({node->location, node, gpu_.private_effects.contains(node)});
    pending_.push_back({std::move(inputs), std::move(outputs)});
    return pending_.size() - 1;
  }

  /// Makes an earlier instruction jump to the next one.
  void land(size_t jump) { code_.instructions[jump].target = pending_.size(); }

  Operand constant(Value value) {
    code_.constants.push_back(std::move(value));
    return ~static_cast<Operand>(code_.constants.size() - 1);
  }

  Operands operands(std::span<Var* const> vars) const {
    Operands result;
    for (const Var* var : vars) result.push_back(operand_of_[holder(var)->id()]);
    return result;
  }

  Operand unused_register(std::optional<DType> dtype = {}) {
    return static_cast<Operand>(append(code_.register_dtypes, dtype));
  }

  /// Only machine code gains from registers that keep to one kind of number.
  Operand new_register(std::optional<DType> dtype) {
    if (backend_ == nullptr) dtype.reset();
    Operands& free = free_registers_[dtype];
    if (free.empty()) return unused_register(dtype);
    const Operand reused = free.back();
    free.pop_back();
    return reused;
  }

  void free_register(Operand operand) {
    free_registers_[code_.register_dtypes[operand]].push_back(operand);
  }

  Operands allocate(std::span<Var* const> vars) {
    for (const Var* var : vars) operand_of_[var->id()] = new_register(number_dtype(*var->type));
    return operands(vars);
  }

  /// Frees the variables' registers, and returns those that must be cleared.
  Operands release(const std::vector<const Var*>& vars) {
    Operands drops;
    for (const Var* var : vars) {
      if (memory_.buffer_of.contains(var)) continue;
      const Operand operand = operand_of_[var->id()];
      const bool is_loop_state =
          var->node()->is(NodeKind::parameters) && var->node()->owner() != nullptr;
      if (!is_loop_state) free_register(operand);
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
  const Backend* backend_;
  Bytecode code_;
  std::vector<PendingOperands> pending_;
  Operands operand_of_;
  std::map<std::optional<DType>, Operands> free_registers_;
  Lifetimes lifetimes_;
  const MemoryPlan& memory_;
  const GpuPlan gpu_;
};

}  // namespace

Bytecode compile_baseline(const Graph& graph, bool profiling) {
  return Assembler(graph, Lifetimes(graph), {}, profiling, nullptr).assemble();
}

Bytecode compile_optimized(const Graph& graph, const Backend& backend) {
  if (!graph.speculation().reason_for_tape.empty()) return compile_baseline(graph, false);
  Lifetimes lifetimes(graph);
  const MemoryPlan memory = plan_memory(graph, lifetimes, backend);
  const bool is_cpu = backend.target.is_cpu();
  Bytecode code = Assembler(graph, std::move(lifetimes), memory, false, &backend,
                            is_cpu ? GpuPlan() : plan_for_gpu(graph, memory, backend))
                      .assemble();
  code.is_recorded = false;
  if (!is_cpu) {
    link_for_gpu(code, graph, memory, backend);
  } else if (backend.compile_region) {
    compile_native_loops(code, memory, backend);
  }
  return code;
}

}  // namespace relight
