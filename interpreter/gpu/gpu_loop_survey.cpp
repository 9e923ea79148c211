#include "interpreter/gpu/gpu_loop_survey.h"

#include <algorithm>

#include "compiler/analysis/devices.h"
#include "compiler/analysis/facts.h"
#include "interpreter/gpu/link.h"

namespace relight {
namespace {

/// The time that LLVM and the driver take grows faster than a function does.
constexpr size_t most_instructions = 400;
constexpr size_t most_launches = 64;

/// Whether it is the only name of a kernel's result that the program can get, and starts where that
/// does.
bool may_be_a_copy(const Node* view) {
  const auto only_reads = [&](const Use& use) {
    return use.node == view || use.node->is(NodeKind::element) ||
           use.node->is(NodeKind::fusion_group);
  };
  const Var* base = view->input();
  return base->node()->is(NodeKind::fusion_group) &&
         identical(view->output()->layout()->offset, 0) &&
         std::ranges::all_of(base->uses(), only_reads);
}

class Surveyor {
 public:
  Surveyor(const LoopSource& loop, const Backend& backend)
      : loop_(loop), backend_(backend), usual_(loop.usual_instructions()) {
    survey_.changing = survey_.roomed = RegisterSet(loop.code.register_dtypes.size());
    for (const uint32_t index : usual_) {
      const Instruction& instruction = loop.code.instructions[index];
      for (const Operand output : instruction.outputs) survey_.changing.set(output);
      for (const Operand dropped : instruction.drops) survey_.changing.set(dropped);
      const auto* matches =
          instruction.opcode == Opcode::guard ? loop.node(index)->check<Matches>() : nullptr;
      if (matches != nullptr)
        changing_symbols_.insert(matches->binds.begin(), matches->binds.end());
    }
  }

  std::optional<GpuLoopSurvey> run() && {
    const auto admits = [&](uint32_t index) {
      return admit(loop_.code.instructions[index], index);
    };
    if (usual_.size() > most_instructions || !std::ranges::all_of(usual_, admits))
      return std::nullopt;
    // A write that can be seen must wait for the checks of indices before it.
    if ((launches_ == 0 && !reads_elements_) || launches_ > most_launches ||
        (checks_ && survey_.has_seen_writes))
      return std::nullopt;
    follow_assignments();
    const auto is_roomed = [&](Operand operand) { return operand >= 0 && survey_.roomed[operand]; };
    // A view of a room would change when the room serves again, and a copy would miss a later
    // write.
    if (std::ranges::any_of(viewed_, is_roomed) ||
        (std::ranges::any_of(copied_, is_roomed) &&
         std::ranges::any_of(survey_.written, is_roomed))) {
      return std::nullopt;
    }
    // The kernel would leave at each item that is not in a room.
    if (!std::ranges::all_of(logged_, is_roomed)) return std::nullopt;
    return std::move(survey_);
  }

 private:
  bool admit(const Instruction& instruction, uint32_t index) {
    const Node* node = loop_.node(index);
    switch (instruction.opcode) {
      case Opcode::launch:
        return admit_launch(instruction, index);
      case Opcode::call:
      case Opcode::compute:
        if (is_append(instruction)) return admit_append(instruction, index);
        return loop_.has_machine_code(index) && instruction.op->arithmetic.formula != nullptr;
      case Opcode::guard:
        if (backend_.stresses_guards) return false;
        return loop_.has_machine_code(index) ||
               (node->check<Matches>() != nullptr && admit_layout(node->output()));
      case Opcode::view:
        return admit_view(instruction, index);
      case Opcode::element:
        reads_elements_ = true;
        return !is_on_host(node->input());
      case Opcode::assign:
        return admit_assignment(instruction);
      case Opcode::replay:
      case Opcode::record:
        return true;
      default:
        return loop_.has_machine_code(index);
    }
  }

  bool admit_launch(const Instruction& instruction, uint32_t index) {
    const GroupPlan& plan = loop_.group(index).plan;
    const auto is_small = [&](const Launch& launch) {
      return suits_one_block(launch) && is_invariant(launch.outer_extent * launch.work);
    };
    launches_ += plan.launches.size();
    checks_ = checks_ || plan.complaint;
    for (const uint32_t input : plan.written) survey_.written.insert(instruction.inputs[input]);
    note_effect(index, !plan.written.empty());
    for (size_t number = 0; const Var* output : loop_.node(index)->outputs()) {
      if (!admit_layout(output)) return false;
      survey_.room_layouts.insert(survey_.number_of(*output->layout()));
      survey_.roomed.set(instruction.outputs[number++]);
    }
    return plan.scratch.empty() && plan.distinct.empty() &&
           std::ranges::all_of(plan.launches, is_small);
  }

  bool admit_view(const Instruction& instruction, uint32_t index) {
    const Node* view = loop_.node(index);
    if (!admit_layout(view->output())) return false;
    const Operand base = instruction.inputs.front();
    if (base >= 0 && survey_.roomed[base] && may_be_a_copy(view)) {
      survey_.copied_views.insert(index);
      survey_.room_layouts.insert(survey_.number_of(*view->output()->layout()));
      survey_.roomed.set(instruction.outputs.front());
      copied_.push_back(base);
    } else {
      viewed_.push_back(base);
      moves_.emplace_back(base, instruction.outputs.front());
    }
    return true;
  }

  bool admit_append(const Instruction& instruction, uint32_t index) {
    const Operand list = instruction.inputs.front();
    note_effect(index, true);
    if (!loop_.number_dtype(instruction.inputs[1])) logged_.push_back(instruction.inputs[1]);
    return (list < 0 || !survey_.changing[list]) &&
           (loop_.number_dtype(instruction.inputs[1]) || admit_layout(loop_.node(index)->input(1)));
  }

  bool admit_assignment(const Instruction& instruction) {
    const size_t copies = instruction.inputs.size() - instruction.drops.size();
    for (size_t position = 0; position < instruction.inputs.size(); ++position) {
      const Operand from = instruction.inputs[position];
      const Operand to = instruction.outputs[position];
      const bool is_none = from < 0 && loop_.code.constants[~from].is_none();
      if (!is_none && loop_.number_dtype(from).has_value() != loop_.number_dtype(to).has_value())
        return false;
      moves_.emplace_back(from, to);
      if (position < copies) copied_.push_back(from);
    }
    return true;
  }

  bool admit_layout(const Var* tensor) {
    if (tensor->layout() == nullptr || is_on_host(tensor)) return false;
    const Fact fact = local_fact(tensor);
    if (survey_.number_of(*tensor->layout()) == survey_.layouts.size())
      survey_.layouts.push_back(std::get<SymLayout>(fact));
    return is_invariant(fact);
  }

  bool is_invariant(const Fact& fact) const {
    std::vector<const Symbol*> symbols;
    collect_symbols(fact, symbols);
    return std::ranges::none_of(
        symbols, [&](const Symbol* symbol) { return changing_symbols_.contains(symbol); });
  }

  void note_effect(uint32_t index, bool has_effect) {
    survey_.has_seen_writes =
        survey_.has_seen_writes || (has_effect && !loop_.code.origins[index].is_private);
  }

  /// A room's tensor goes forward along the assignments, and a write reaches back along them.
  void follow_assignments() {
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const auto& [from, to] : moves_) {
        if (from >= 0 && survey_.roomed[from])
          has_grown = !survey_.roomed.test_set(to) || has_grown;
        if (survey_.written.contains(to))
          has_grown = survey_.written.insert(from).second || has_grown;
      }
    }
  }

  const LoopSource& loop_;
  const Backend& backend_;
  const std::vector<uint32_t> usual_;
  GpuLoopSurvey survey_;
  std::set<const Symbol*> changing_symbols_;
  /// Each pair is an operand, and a register that may get its value or a view of it.
  std::vector<std::pair<Operand, Operand>> moves_;
  std::vector<Operand> copied_;
  std::vector<Operand> viewed_;
  std::vector<Operand> logged_;
  size_t launches_ = 0;
  bool reads_elements_ = false;
  bool checks_ = false;
};

}  // namespace

std::optional<GpuLoopSurvey> GpuLoopSurvey::of(const LoopSource& loop, const Backend& backend) {
  return Surveyor(loop, backend).run();
}

size_t GpuLoopSurvey::number_of(const SymLayout& layout) const {
  const auto is_it = [&](const SymLayout& each) { return same_shape_and_strides(each, layout); };
  return std::ranges::find_if(layouts, is_it) - layouts.begin();
}

bool is_append(const Instruction& instruction) {
  return instruction.opcode == Opcode::call && instruction.op->traits.appends;
}

}  // namespace relight
