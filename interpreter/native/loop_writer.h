#pragma once

#include <map>
#include <span>

#include "compiler/region/region_builder.h"
#include "interpreter/native/loop_source.h"
#include "interpreter/native/register_flow.h"

namespace relight {

/// Writes a loop's region in the terms of its bytecode, and records what the frame must know of it.
class LoopWriter : public RegionBuilder {
 public:
  using Mirror = NativeLoop::Mirror;
  using Errand = NativeLoop::Errand;

  /// The registers of `unboxed` get a room.
  LoopWriter(const LoopSource& loop, std::span<const RegisterSet> live, RegisterSet unboxed);

  const LoopSource& source;

  const Mirror& mirror(Operand operand);
  /// The position of an operand that is no number among the loop's `references`.
  size_t reference_number(Operand operand);
  const NativeLoop::BufferMirror& mirror_of_buffer(uint32_t buffer);
  /// A number, or a tensor's address.
  Expr bits(Operand operand);
  Expr state(Operand operand) { return read(mirror(operand).state); }
  Expr integer(int64_t value) { return formulas().constant(value); }
  Expr trace(const SymInt& size) { return size.trace(formulas()); }
  /// An address comes from a cell, so that the machine code serves any process.
  Expr address(const void* pointer);
  /// The `State` of a register that holds an unboxed tensor with this constant layout.
  Expr unboxed_state(const SymLayout& layout);

  /// The label of an instruction of the loop, or of the one behind it.
  uint32_t label_of(uint32_t instruction);

  void copy(Operand from, Operand to, uint32_t instruction);
  void move(Operand from, Operand to, uint32_t instruction);
  void clear(std::span<const Operand> registers, uint32_t instruction);
  void count_launches(int64_t count);

  /// Returns whether the instruction has jumped.
  Expr send(Errand errand);
  /// The errand that runs an instruction.
  Errand errand_for(uint32_t instruction);
  /// Leaves the rest to the interpreter, from this instruction on.
  void leave_for(uint32_t instruction);

  /// Gives the loop, which has no function yet, and the region for that.
  std::pair<NativeLoop, Region> complete();

 private:
  NativeLoop::Mirrors mirrors(std::span<const Operand> operands);
  NativeLoop::Mirrors live_numbers(uint32_t instruction);

  std::span<const RegisterSet> live_;
  NativeLoop loop_;
  /// The registers that the loop uses, and those that may hold an unboxed tensor.
  RegisterSet used_;
  RegisterSet unboxed_;
  std::map<Operand, Mirror> mirrors_;
  std::map<uint32_t, NativeLoop::BufferMirror> buffers_;
  std::map<const void*, uint32_t> addresses_;
  std::map<uint32_t, uint32_t> labels_;
};

}  // namespace relight
