#include "interpreter/bytecode/bytecode.h"

#include <array>

#include <fmt/core.h>

#include "compiler/ir/text.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

std::string_view opcode_name(Opcode opcode) {
  static constexpr std::array names = {
      "call",          "call_tensor_op", "call_product", "compute",     "assign",
      "drop",          "jump",           "jump_unless",  "loop_test",   "loop_next",
      "make_tuple",    "make_list",      "make_dict",    "make_object", "unpack",
      "get_attribute", "set_attribute",  "is_instance",  "finish",      "profile",
      "loop_header",   "guard",          "bail_out",     "evaluate",    "view",
      "element",       "launch",         "replay",       "record"};
  static_assert(names.size() == static_cast<size_t>(Opcode::record) + 1);
  return names[static_cast<size_t>(opcode)];
}

std::string operands_text(const Bytecode& bytecode, std::span<const Operand> operands) {
  std::string text;
  for (const Operand operand : operands) {
    if (!text.empty()) text += ", ";
    if (operand >= 0) {
      text += fmt::format("r{}", operand);
    } else {
      const Value& constant = bytecode.constants[~operand];
      text += constant.is_reference() ? "<" + constant.type()->str() + ">" : to_literal(constant);
    }
  }
  return text;
}

std::string detail(const Instruction& instruction, const Node* node) {
  switch (instruction.opcode) {
    case Opcode::call:
    case Opcode::call_tensor_op:
    case Opcode::call_product:
    case Opcode::compute:
      return " " + instruction.op->schema.qualified_name();
    case Opcode::loop_test:
      return fmt::format(" @{}{}", instruction.target, instruction.immediate > 0 ? " native" : "");
    case Opcode::jump:
    case Opcode::jump_unless:
    case Opcode::loop_next:
    case Opcode::guard:
    case Opcode::replay:
      return fmt::format(" @{}", instruction.target);
    case Opcode::launch:
      return fmt::format(" #{}", instruction.immediate);
    case Opcode::assign:
    case Opcode::drop:
    case Opcode::record:
      return "";
    default:
      return print_attribute(node->attribute);
  }
}

}  // namespace

std::vector<uint32_t> usual_instructions(const Bytecode& code, uint32_t begin, uint32_t end) {
  std::vector<uint32_t> indices;
  for (uint32_t index = begin; index < end;) {
    indices.push_back(index);
    const Instruction& instruction = code.instructions[index];
    const bool skips = instruction.opcode == Opcode::guard || instruction.opcode == Opcode::launch;
    index = skips ? instruction.target : index + 1;
  }
  return indices;
}

std::string print_bytecode(const Bytecode& bytecode) {
  std::string text;
  for (int index = 0; const Instruction& instruction : bytecode.instructions) {
    text += fmt::format("{:4}  ", index++);
    if (!instruction.outputs.empty()) text += operands_text(bytecode, instruction.outputs) + " = ";
    text += fmt::format("{}{} ({})", opcode_name(instruction.opcode),
                        detail(instruction, bytecode.origin(instruction).node),
                        operands_text(bytecode, instruction.inputs));
    if (!instruction.drops.empty()) text += " drops " + operands_text(bytecode, instruction.drops);
    text += '\n';
  }
  return text;
}

}  // namespace relight
