#include "interpreter/native/loop_source.h"

#include <algorithm>

namespace relight {
namespace {

/// A larger tensor would cost more to copy, when it must be boxed, than to make in the first place.
constexpr size_t largest_unboxed = size_t{8} << 10;

bool can_run_alone(const PlannedGroup& group) {
  const GroupPlan& plan = group.plan;
  for (size_t output = 0; output < plan.outputs.size(); ++output) {
    if (!group.output_buffers[output] && !fits_in_room(plan.outputs[output])) return false;
  }
  const auto is_brief = [](const Launch& launch) {
    return (launch.outer_extent * launch.work).hint() < fewest_shared_steps;
  };
  return !plan.strips && plan.distinct.empty() && std::ranges::all_of(plan.launches, is_brief);
}

}  // namespace

bool fits_in_room(const SymLayout& layout) {
  const LayoutFormula formula(layout);
  return formula.fixed() != nullptr && formula.fixed_size() > 0 &&
         formula.fixed_size() <= largest_unboxed;
}

std::optional<DType> LoopSource::number_dtype(Operand operand) const {
  if (operand >= 0) return code.register_dtypes[operand];
  const Value& constant = code.constants[~operand];
  return constant.is_number() ? std::optional(constant.number_dtype()) : std::nullopt;
}

bool LoopSource::has_machine_code(uint32_t index) const {
  const Instruction& instruction = code.instructions[index];
  const auto is_number = [&](Operand operand) { return number_dtype(operand).has_value(); };
  switch (instruction.opcode) {
    case Opcode::call:
    case Opcode::compute:
      return instruction.op->arithmetic.is_known() && is_number(instruction.outputs.front()) &&
             std::ranges::all_of(instruction.inputs, is_number);
    case Opcode::jump_unless:
      return is_number(instruction.inputs.front());
    case Opcode::guard: {
      const bool checks_operand =
          node(index)->check<Matches>() != nullptr || node(index)->check<Equals>() != nullptr;
      if (!checks_operand) return true;
      const std::optional<DType> dtype = number_dtype(instruction.inputs.front());
      return dtype == DType::int64 || dtype == DType::boolean;
    }
    case Opcode::launch:
      return can_run_alone(group(index));
    case Opcode::assign:
    case Opcode::drop:
    case Opcode::jump:
    case Opcode::loop_test:
    case Opcode::loop_next:
    case Opcode::evaluate:
    case Opcode::element:
      return true;
    default:
      return false;
  }
}

}  // namespace relight
