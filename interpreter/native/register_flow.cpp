#include "interpreter/native/register_flow.h"

#include <utility>

namespace relight {
namespace {

bool may_go_on(Opcode opcode) {
  return opcode != Opcode::jump && opcode != Opcode::finish && opcode != Opcode::bail_out;
}

}  // namespace

std::vector<RegisterSet> live_registers(const Bytecode& code) {
  const RegisterSet none(code.register_dtypes.size());
  std::vector<RegisterSet> live(code.instructions.size(), none);
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (size_t index = live.size(); index-- > 0;) {
      const Instruction& instruction = code.instructions[index];
      RegisterSet needed = may_go_on(instruction.opcode) ? live[index + 1] : none;
      // A replay stands for the instructions that it skips.
      if (instruction.target != 0 && instruction.opcode != Opcode::replay)
        needed |= live[instruction.target];
      for (const Operand output : instruction.outputs) needed.reset(output);
      for (const Operand input : instruction.inputs) {
        if (input >= 0) needed.set(input);
      }
      has_grown = has_grown || needed != live[index];
      live[index] = std::move(needed);
    }
  }
  return live;
}

void follow_moves(std::span<const Instruction> instructions, RegisterSet& registers) {
  for (size_t known = 0; std::exchange(known, registers.count()) != registers.count();) {
    for (const Instruction& instruction : instructions) {
      if (instruction.opcode != Opcode::assign) continue;
      const std::span targets = instruction.outputs.last(instruction.drops.size());
      for (size_t index = 0; index < targets.size(); ++index) {
        if (registers[instruction.drops[index]]) registers.set(targets[index]);
      }
    }
  }
}

}  // namespace relight
