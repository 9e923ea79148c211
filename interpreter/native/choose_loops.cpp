#include "interpreter/native/choose_loops.h"

#include "interpreter/native/translate_loop.h"

namespace relight {
namespace {

/// The time that LLVM takes grows faster than a function does.
constexpr size_t most_instructions = 400;

/// An errand costs a little more than the instruction does in the interpreter, and machine code
/// saves most of what any other costs.
bool gains(const LoopSource& loop) {
  const std::vector<uint32_t> instructions = loop.usual_instructions();
  const auto is_errand = [&](uint32_t index) { return !loop.has_machine_code(index); };
  return instructions.size() <= most_instructions &&
         2 * std::ranges::count_if(instructions, is_errand) < std::ssize(instructions);
}

}  // namespace

void compile_native_loops(Bytecode& code, const MemoryPlan& memory, const Backend& backend) {
  std::vector<RegisterSet> live;
  for (uint32_t index = 0; index < code.instructions.size(); ++index) {
    Instruction& test = code.instructions[index];
    if (test.opcode != Opcode::loop_test) continue;
    const LoopSource loop{code, memory, index + 1, test.target};
    if (!gains(loop)) continue;
    if (live.empty()) live = live_registers(code);
    NativeLoop& native = code.native_loops.emplace_back(translate_loop(loop, live, backend));
    native.room_buffer = code.buffer_count++;
    Instruction& loop_next = code.instructions[loop.end - 1];
    test.immediate = loop_next.immediate = code.native_loops.size();
    // The loops inside are part of this one's machine code.
    index = loop.end - 1;
  }
}

}  // namespace relight
