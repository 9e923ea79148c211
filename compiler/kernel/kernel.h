#pragma once

// The kernel IR: one loop nest, the strided accesses in it, and the formula between them. It names
// no tensor, and so serves as the key under which compiled code is shared.

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/formula/formula.h"

namespace relight {

/// One argument of a launch.
union Slot {
  void* pointer;
  int64_t integer;  ///< Also a bool, as 0 or 1.
  double floating;
};

/// An extent or a stride: a constant, or the integer in a slot.
struct Index {
  int64_t value = 0;
  bool is_slot = false;

  bool is(int64_t constant) const { return !is_slot && value == constant; }
  bool operator==(const Index&) const = default;
};

/// Where an input or an output of the formula is, at each point of the loop nest.
struct Access {
  uint32_t slot = 0;
  DType dtype = DType::float32;
  /// The slot holds the number itself, a bool, int64 or float64, and not its address.
  bool is_number = false;
  /// In elements, for each axis.
  std::vector<Index> strides;

  bool operator==(const Access&) const = default;
};

/// No output overlaps an input, another output or itself, so the points may run in any order.
struct Kernel {
  /// The extents, outermost first. There is at least one, and none is 0 in a launch.
  std::vector<Index> axes;
  std::vector<Access> inputs;
  std::vector<Access> outputs;
  Formula body;
  uint32_t slot_count = 0;

  bool operator==(const Kernel&) const = default;
};

/// Runs the points whose index on the outermost axis lies in `[begin, end)`. Where that is the only
/// axis, `begin` is a multiple of `range_alignment`, and so is `end` unless it is the extent.
using KernelFunction = void (*)(const Slot* slots, int64_t begin, int64_t end);
inline constexpr int64_t range_alignment = 64;

/// Readable, and different for kernels that differ.
std::string print_kernel(const Kernel& kernel);

}  // namespace relight
