#pragma once

// The region IR: a loop of a program as statements on numbers and addresses. It names no tensor and
// holds no address, and so serves as the key under which compiled code is shared.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/kernel/kernel.h"

namespace relight {

/// Each variable has a *cell*, which is the slot with its number in an array of the caller's. A
/// formula reads a variable as the input with its number. Addresses are int64.
struct Region {
  struct Variable {
    DType dtype;
    /// Whether it lives in a register. It then starts from its cell, and goes there only when a
    /// statement saves it.
    bool is_local;
  };
  using Variables = std::vector<uint32_t>;

  /// Gives each target one output of the formula, once all are computed.
  struct Assign {
    Variables targets;
    Formula values;
  };
  /// Reads an element of the target's dtype.
  struct Load {
    uint32_t target;
    Formula address;
  };
  /// Calls a function on float64 numbers. Its address is the first of the operands.
  struct Call {
    uint32_t target;
    Formula operands;
  };
  /// Runs a kernel on this thread. The operands are its outermost extent, then its slots, and last
  /// the address of its `KernelFunction`, unless it is inline.
  struct RunKernel {
    Formula operands;
    std::optional<Kernel> inlined;
  };
  /// Asks the caller to do what the region cannot. That may change any cell.
  struct Errand {
    uint32_t number;
    Variables saved;
    /// What the caller answers goes here.
    uint32_t answer;
    Variables restored;
  };
  struct Label {
    uint32_t number;
  };
  struct Jump {
    uint32_t label;
    /// Without a condition, it always jumps.
    std::optional<Formula> condition;
    bool is_rare = false;
  };
  struct Leave {
    uint32_t exit;
    Variables saved;
  };
  using Statement = std::variant<Assign, Load, Call, RunKernel, Errand, Label, Jump, Leave>;

  std::vector<Variable> variables;
  /// Every path through them ends in a `Leave`.
  std::vector<Statement> statements;
};

/// It must not throw. Being given the cells tells LLVM that it may write them.
using ErrandFunction = int64_t (*)(void* caller, Slot* cells, int64_t errand);
/// Returns the exit through which it left.
using RegionFunction = int64_t (*)(void* caller, Slot* cells, ErrandFunction run_errand);

/// The region as readable text, which differs for regions that differ.
std::string print_region(const Region& region);

}  // namespace relight
