#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/fake_cuda/ptx/builder.h"
#include "tests/fake_cuda/ptx/kernel.h"
#include "tests/fake_cuda/ptx/operation.h"
#include "tests/fake_cuda/ptx/tokens.h"
#include "tests/fake_cuda/ptx/type.h"

namespace fake_cuda {

using Registers = std::vector<Register>;

/// `[base + offset]`.
struct MemoryOperand {
  Space space;
  Register base;
  Bits offset;
};

/// An instruction while it is decoded. Its decoder takes the modifiers that it knows, reads the
/// operands from left to right, and adds steps. Whatever it leaves over is refused.
class Statement {
 public:
  Statement(Instruction& instruction, Tokens& tokens, Builder& builder, const Scope& scope);

  Instruction& instruction() { return instruction_; }
  /// The opcode without its modifiers.
  std::string_view name() const { return name_; }

  /// Whether the opcode has this modifier.
  bool take(std::string_view modifier);
  /// The choice that the opcode has, or an empty string.
  std::string_view take_any(std::initializer_list<std::string_view> choices);
  /// Like `take_any`, but one must be there.
  std::string_view take_one(std::initializer_list<std::string_view> choices);
  /// The first type not yet taken.
  Type take_type();
  Space take_space();
  bool has_float_type() const;

  Register destination();
  /// What follows a `|`, if anything.
  std::optional<Register> second_destination();
  Register source();
  Bits literal();
  /// One operand, or several in braces.
  Registers vector_destination();
  Registers vector_source();
  Registers remaining_sources();
  MemoryOperand memory_operand(Space space);

  Register constant(Bits value) { return builder_.constant(value); }
  Register temporary() { return builder_.add_registers(); }

  void add(Step step) { instruction_.steps.push_back(std::move(step)); }
  void assign(Register result, Operation operation, const Registers& sources);
  void copy(Register result, Register source);
  /// Assigns to a temporary, and returns it.
  Register derive(Operation operation, const Registers& sources);
  /// Decodes all operands as `result, sources...`.
  void compute(Operation operation);

  [[noreturn]] void refuse(std::string_view reason) const;
  void finish();

 private:
  struct Modifier {
    std::string_view text;
    bool is_taken = false;
  };

  /// Consumes the comma in front of any operand but the first.
  void begin_operand();
  Register parse_destination();
  Register parse_source();
  Registers parse_vector(Register (Statement::*parse_element)());

  Instruction& instruction_;
  Tokens& tokens_;
  Builder& builder_;
  const Scope& scope_;
  std::string_view name_;
  std::vector<Modifier> modifiers_;
  bool has_operand_ = false;
};

}  // namespace fake_cuda
