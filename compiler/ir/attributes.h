#pragma once

// What nodes carry besides their operands.

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/guess.h"
#include "runtime/value.h"

namespace relight {

/// The operand must match the fact on the guard's output. Each of `binds` stands alone somewhere in
/// that fact, and takes its value from there.
struct Matches {
  std::vector<const Symbol*> binds;
};

/// The operand must be this very value.
struct Equals {
  Value value;
};

/// The operands are constants whose constancy must still hold. `attributes` names the slot for each
/// object among them, and is empty for a tensor or a list.
struct Unchanged {
  std::vector<std::string> attributes;
};

using Check = std::variant<Matches, Equals, Condition, Unchanged, Unreached>;

/// A place in the baseline graph from which the interpreter can go on.
struct Resume {
  uint32_t index = 0;
  /// The positions of the live values that the baseline may write or let escape. Code that
  /// optimization removed may still do so after an exit.
  std::vector<uint32_t> exposed;
};

struct Exit {
  Check check;
  Resume resume;
};

using Attribute =
    std::variant<std::monostate, Value, std::string, TypePtr, Guess, Resume, Check, Exit>;

}  // namespace relight
