#pragma once

#include "interpreter/native/loop_writer.h"

namespace relight {

/// Translates the numbers and the jumps of a loop, which are the same for the CPU and for a GPU.
/// What becomes of tensors is for a derived class to say.
class LoopTranslator {
 protected:
  /// The loop pauses whenever it has done so much work. An instruction counts as 1, and a launch as
  /// more.
  LoopTranslator(const LoopSource& loop, std::span<const RegisterSet> live, RegisterSet unboxed,
                 int64_t work_between_pauses);
  ~LoopTranslator() = default;

  void translate_body();

  virtual void launch(uint32_t index) = 0;
  virtual void guard(const Instruction& instruction, uint32_t index) = 0;
  /// An instruction for which the source `has_machine_code` does not hold.
  virtual void delegate(const Instruction& instruction, uint32_t index) = 0;
  virtual void copy(Operand from, Operand to, uint32_t index) = 0;
  virtual void move(Operand from, Operand to, uint32_t index) = 0;
  virtual void clear(std::span<const Operand> registers, uint32_t index) = 0;
  /// Lets the host look for an interruption, at the end of an iteration. It may leave the loop.
  virtual void pause(const Instruction& loop_next, uint32_t index) = 0;

  Expr input(const Instruction& instruction, size_t position = 0);
  uint32_t target_of(const Instruction& instruction);
  void leave_unless(Expr condition, uint32_t index);
  /// For a guard on numbers or symbols.
  Expr holds(const Instruction& instruction, const Node* guard);

  const LoopSource& loop_;
  LoopWriter writer_;

 private:
  void translate(const Instruction& instruction, uint32_t index);
  uint32_t output(const Instruction& instruction);
  void give(const Instruction& instruction, Expr value);
  void compute(const Instruction& instruction, uint32_t index);
  void read_element(const Instruction& instruction, DType dtype);
  void assign(const Instruction& instruction, uint32_t index);
  Expr is_iteration_due(const Instruction& instruction);
  void repeat(const Instruction& loop_next, uint32_t index);

  const int64_t work_between_pauses_;
  const uint32_t work_left_ = writer_.new_local(DType::int64);
};

}  // namespace relight
