#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/fake_cuda/ptx/lanes.h"
#include "tests/fake_cuda/ptx/layout.h"

namespace fake_cuda {

class Warp;

/// Every operand is a register: so are literals, addresses of variables, and temporaries.
using Register = uint32_t;

/// The registers that every kernel starts with. A vector takes three, for x, y and z.
namespace special {
inline constexpr Register thread_index = 0;
inline constexpr Register block_size = 3;
inline constexpr Register block_index = 6;
inline constexpr Register grid_size = 9;
inline constexpr Register lane_index = 12;
inline constexpr Register carry = 13;
inline constexpr Register count = 14;
}  // namespace special

/// A part of an instruction's effect, on some lanes of a warp.
using Step = std::function<void(Warp&, Mask)>;

struct Instruction {
  enum class Flow {
    next,
    /// Goes to the instruction `target`.
    branch,
    exit,
    /// Waits for the threads of the block to come here, or to exit.
    barrier,
    /// Waits likewise for the lanes in `members`, and runs the steps for that team at once.
    exchange,
  };

  std::string_view opcode;
  int line = 0;
  std::optional<Register> guard;
  bool guard_is_negated = false;
  std::vector<Step> steps;
  Flow flow = Flow::next;
  uint32_t target = 0;
  Register members = 0;
};

struct Dimensions {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  /// The coordinates of the point with this number, where x runs fastest.
  Dimensions point(uint64_t number) const {
    return {static_cast<uint32_t>(number % x), static_cast<uint32_t>(number / x % y),
            static_cast<uint32_t>(number / x / y)};
  }
  bool operator==(const Dimensions&) const = default;
};

/// A decoded entry, with all its calls expanded. Its strings point into the module's text.
struct Kernel {
  static constexpr Register register_limit = 1 << 20;

  std::string_view name;
  std::vector<Instruction> code;
  Register register_count = special::count;
  std::map<Bits, Register> constants;
  Layout parameters;
  Layout shared;
  Layout local;
  std::optional<Dimensions> largest_block;
  std::optional<Dimensions> required_block;
};

}  // namespace fake_cuda
