#pragma once

#include "interpreter/bytecode/interpreter.h"
#include "runtime/autograd/tape.h"

namespace relight {

/// The tape of one call, whose derivatives the interpreter runs. It puts itself into the context.
class InterpretedTape final : Tape::Machine {
 public:
  explicit InterpretedTape(Context& context) : context_(context) { context.tape = &tape_; }

 private:
  Tensor apply(const Operator& op, std::span<const Value> arguments) override;
  bool are_alike(const Tensor& a, const Tensor& b) const override {
    return a.dtype() == b.dtype() && a.sizes() == b.sizes();
  }

  const Context& context_;
  Tape tape_{*this};
};

}  // namespace relight
