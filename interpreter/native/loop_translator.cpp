#include "interpreter/native/loop_translator.h"

namespace relight {
namespace {

constexpr int64_t work_of_a_launch = 512;

}  // namespace

LoopTranslator::LoopTranslator(const LoopSource& loop, std::span<const RegisterSet> live,
                               RegisterSet unboxed, int64_t work_between_pauses)
    : loop_(loop),
      writer_(loop, live, std::move(unboxed)),
      work_between_pauses_(work_between_pauses) {}

void LoopTranslator::translate_body() {
  writer_.assign(work_left_, writer_.integer(work_between_pauses_));
  for (const uint32_t index : loop_.usual_instructions()) {
    writer_.place(writer_.label_of(index));
    translate(loop_.code.instructions[index], index);
  }
  writer_.place(writer_.label_of(loop_.end));
  writer_.leave_for(loop_.end);
}

void LoopTranslator::translate(const Instruction& instruction, uint32_t index) {
  if (instruction.opcode == Opcode::launch) return launch(index);
  if (instruction.opcode == Opcode::guard) return guard(instruction, index);
  if (!loop_.has_machine_code(index)) return delegate(instruction, index);
  switch (instruction.opcode) {
    case Opcode::call:
    case Opcode::compute:
      compute(instruction, index);
      break;
    case Opcode::assign:
      return assign(instruction, index);
    case Opcode::jump:
      return writer_.jump(target_of(instruction));
    case Opcode::jump_unless:
      return writer_.jump_if(input(instruction) == 0, target_of(instruction));
    case Opcode::loop_test:
      return writer_.jump_if(is_iteration_due(instruction) == 0, target_of(instruction));
    case Opcode::loop_next:
      return repeat(instruction, index);
    case Opcode::evaluate:
      give(instruction, writer_.trace(std::get<SymInt>(loop_.node(index)->output()->fact())));
      break;
    case Opcode::element:
      read_element(instruction, loop_.node(index)->input()->layout()->dtype);
      break;
    default:
      break;
  }
  clear(instruction.drops, index);
}

Expr LoopTranslator::input(const Instruction& instruction, size_t position) {
  return writer_.bits(instruction.inputs[position]);
}
uint32_t LoopTranslator::output(const Instruction& instruction) {
  return writer_.mirror(instruction.outputs.front()).bits;
}
void LoopTranslator::give(const Instruction& instruction, Expr value) {
  writer_.assign(output(instruction), value);
}
uint32_t LoopTranslator::target_of(const Instruction& instruction) {
  return writer_.label_of(instruction.target);
}

void LoopTranslator::leave_unless(Expr condition, uint32_t index) {
  writer_.expect(condition, [this, index] { writer_.leave_for(index); });
}

void LoopTranslator::compute(const Instruction& instruction, uint32_t index) {
  const auto& [formula, unary_function, binary_function] = instruction.op->arithmetic;
  if (formula != nullptr) {
    const Expr result = formula(input(instruction), writer_.bits(instruction.inputs.back()));
    leave_unless(writer_.formulas().take_demands(), index);
    return give(instruction, result);
  }
  std::vector<Expr> operands = {
      writer_.address(unary_function != nullptr ? reinterpret_cast<const void*>(unary_function)
                                                : reinterpret_cast<const void*>(binary_function))};
  for (const Operand operand : instruction.inputs)
    operands.push_back(cast(writer_.bits(operand), DType::float64));
  writer_.add(Region::Call{output(instruction), writer_.formula_of(operands)});
}

void LoopTranslator::read_element(const Instruction& instruction, DType dtype) {
  const Expr offset = input(instruction, 1) * writer_.integer(item_size(dtype));
  give(instruction, writer_.load(dtype, input(instruction) + offset));
}

void LoopTranslator::assign(const Instruction& instruction, uint32_t index) {
  const size_t copied = instruction.inputs.size() - instruction.drops.size();
  for (size_t position = 0; position < instruction.inputs.size(); ++position) {
    const Operand from = instruction.inputs[position];
    const Operand to = instruction.outputs[position];
    position < copied ? copy(from, to, index) : move(from, to, index);
  }
}

Expr LoopTranslator::is_iteration_due(const Instruction& instruction) {
  return (input(instruction, 0) < input(instruction, 1)) & input(instruction, 2);
}

void LoopTranslator::repeat(const Instruction& loop_next, uint32_t index) {
  int64_t work = 0;
  for (uint32_t each = loop_next.target; each <= index; ++each)
    work += loop_.code.instructions[each].opcode == Opcode::launch ? work_of_a_launch : 1;
  writer_.assign({{writer_.mirror(loop_next.inputs.front()).bits, input(loop_next) + 1},
                  {work_left_, writer_.read(work_left_) - writer_.integer(work)}});

  const uint32_t polled = writer_.new_label();
  writer_.expect(writer_.read(work_left_) >= 0, [this, &loop_next, index, polled] {
    pause(loop_next, index);
    writer_.assign(work_left_, writer_.integer(work_between_pauses_));
    writer_.jump(polled);
  });
  writer_.place(polled);
  writer_.jump_if(is_iteration_due(loop_next), target_of(loop_next));
}

Expr LoopTranslator::holds(const Instruction& instruction, const Node* guard) {
  FormulaBuilder& formulas = writer_.formulas();
  if (const auto* condition = guard->check<Condition>()) return condition->trace(formulas);
  if (guard->check<Unreached>() != nullptr) return formulas.constant(false);

  const Expr actual = input(instruction);
  if (const auto* equals = guard->check<Equals>()) {
    const bool may_be_same =
        equals->value.is_number() && equals->value.number_dtype() == actual.dtype();
    return may_be_same ? actual == formulas.constant(equals->value) : formulas.constant(false);
  }
  const auto* expected = std::get_if<SymInt>(&guard->output()->fact());
  if (expected == nullptr || actual.dtype() != DType::int64) return formulas.constant(false);
  if (guard->check<Matches>()->binds.empty()) return actual == writer_.trace(*expected);
  const Symbol& symbol = *expected->as_symbol();
  writer_.assign(symbol.index, actual);
  return (actual >= writer_.integer(symbol.bounds.min)) &
         (actual <= writer_.integer(symbol.bounds.max));
}

}  // namespace relight
