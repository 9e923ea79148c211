#pragma once

#include "interpreter/bytecode/interpreter.h"
#include "runtime/autograd/tape.h"

namespace relight {

/// Interprets one call of a built-in operator, which may be a composite. Consumes the arguments.
Value interpret_operator(const Operator& op, std::span<Value> arguments, Context& context);

/// The tape of one call, whose derivatives the interpreter runs. It puts itself into the context.
class InterpretedTape final : Tape::Machine {
 public:
  explicit InterpretedTape(Context& context) : context_(context), tape_(*this) {
    context.tape = &tape_;
  }
  /// Takes up the tape with this number again.
  InterpretedTape(Context& context, uint32_t number) : context_(context), tape_(*this, number) {
    context.tape = &tape_;
  }

 private:
  Tensor apply(const Operator& op, std::span<const Value> arguments) override;
  bool are_alike(const Tensor& a, const Tensor& b) const override {
    return a.dtype() == b.dtype() && a.sizes() == b.sizes();
  }

  const Context& context_;
  Tape tape_;
};

}  // namespace relight
