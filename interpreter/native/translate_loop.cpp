#include "interpreter/native/translate_loop.h"

#include "interpreter/native/loop_translator.h"
#include "interpreter/native/translate_launch.h"

namespace relight {
namespace {

/// This takes about a millisecond at most.
constexpr int64_t work_between_polls = int64_t{1} << 16;

RegisterSet unboxed_registers(const LoopSource& loop) {
  RegisterSet unboxed(loop.code.register_dtypes.size());
  for (const uint32_t index : loop.usual_instructions()) {
    const Instruction& instruction = loop.code.instructions[index];
    if (instruction.opcode != Opcode::launch || !loop.has_machine_code(index)) continue;
    for (const Operand output : instruction.outputs) unboxed.set(output);
  }
  follow_moves(std::span(loop.code.instructions).subspan(loop.begin, loop.end - loop.begin),
               unboxed);
  return unboxed;
}

class CpuLoopTranslator final : LoopTranslator {
 public:
  CpuLoopTranslator(const LoopSource& loop, std::span<const RegisterSet> live,
                    const Backend& backend)
      : LoopTranslator(loop, live, unboxed_registers(loop), work_between_polls),
        backend_(backend) {}

  NativeLoop compile() && {
    translate_body();
    auto [native, region] = writer_.complete();
    native.function = backend_.compile_region(region);
    return std::move(native);
  }

 private:
  void launch(uint32_t index) override { translate_launch(writer_, index); }

  void delegate(const Instruction& instruction, uint32_t index) override {
    const Expr has_jumped = writer_.send(writer_.errand_for(index));
    if (instruction.target != 0) writer_.jump_if(has_jumped, target_of(instruction));
  }

  void copy(Operand from, Operand to, uint32_t index) override { writer_.copy(from, to, index); }
  void move(Operand from, Operand to, uint32_t index) override { writer_.move(from, to, index); }
  void clear(std::span<const Operand> registers, uint32_t index) override {
    writer_.clear(registers, index);
  }

  void pause(const Instruction& /*loop_next*/, uint32_t index) override {
    writer_.send({NativeLoop::Errand::Kind::poll, index});
  }

  void guard(const Instruction& instruction, uint32_t index) override {
    if (loop_.has_machine_code(index)) {
      const GuardCheck& check = loop_.code.checks[instruction.immediate];
      leave_unless(check.is_about_constants() ? are_unchanged(check.flags())
                                              : holds(instruction, loop_.node(index)),
                   index);
      if (!backend_.stresses_guards) return;
    } else if (!backend_.stresses_guards) {
      pass_if_unboxed(instruction, loop_.node(index));
    }
    // The exit's code is right behind its guard.
    leave_unless(writer_.send(writer_.errand_for(index)), index + 1);
  }

  /// The layout of an unboxed tensor is known from its state.
  void pass_if_unboxed(const Instruction& instruction, const Node* guard) {
    const auto* matches = guard->check<Matches>();
    const Operand operand = instruction.inputs.front();
    if (matches == nullptr || operand < 0 || !writer_.mirror(operand).room) return;
    if (const SymLayout* layout = guard->output()->layout();
        layout != nullptr && fits_in_room(*layout))
      writer_.jump_if(writer_.state(operand) == writer_.unboxed_state(*layout),
                      target_of(instruction));
  }

  Expr are_unchanged(std::span<const Constancy* const> flags) {
    Expr all = writer_.formulas().constant(true);
    for (const Constancy* each : flags)
      all = all & (writer_.load(DType::uint8, writer_.address(each->flag())) == Constancy::holding);
    return all;
  }

  const Backend& backend_;
};

}  // namespace

NativeLoop translate_loop(const LoopSource& loop, std::span<const RegisterSet> live,
                          const Backend& backend) {
  return CpuLoopTranslator(loop, live, backend).compile();
}

}  // namespace relight
