#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "tests/fake_cuda/ptx/declarations.h"
#include "tests/fake_cuda/ptx/kernel.h"

namespace fake_cuda {

/// Where a variable is.
struct Symbol {
  Space space;
  Address address;
};

/// The names that one pair of braces declares.
struct Scope {
  /// What `%r<count>` declares.
  struct Range {
    Register first;
    Register count;
  };

  /// Null for the outermost scope of a function.
  const Scope* parent = nullptr;
  /// Where `.param` variables are: those of a call are local to a thread.
  Space parameter_space = Space::parameter;
  std::map<std::string_view, Register> registers;
  std::map<std::string_view, Range> ranges;
  std::map<std::string_view, Symbol> variables;
};

/// Gives a kernel its registers and variables, and resolves names to them.
class Builder {
 public:
  Builder(Kernel& kernel, const Declarations& module) : kernel_(kernel), module_(module) {}

  /// Returns the first of `count` fresh registers.
  Register add_registers(Register count = 1);
  Register constant(Bits value);
  Symbol place(const Variable& variable, Space space);

  std::optional<Register> find_register(const Scope& scope, std::string_view name);
  std::optional<Symbol> find_variable(const Scope& scope, std::string_view name);

 private:
  Kernel& kernel_;
  const Declarations& module_;
  /// A shared variable exists once, however often its function is expanded.
  std::map<std::string_view, Address> shared_;
};

}  // namespace fake_cuda
