#pragma once

// Arithmetic on one element, as data. An operator's formula is C++ over `Expr`, and running it
// records a `Formula`. The interpreter evaluates that on blocks of elements, and the code
// generators translate it, so all three take their meaning from one definition.

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/dtype.h"

namespace relight {

/// No primitive traps. Operands share one dtype, except for `cast` and `select`'s condition, and
/// float16 and bfloat16 occur only in `input` and `cast`.
enum class Primitive : uint8_t {
  input,
  constant,
  cast,
};

struct Step {
  Primitive primitive;
  DType dtype;
  /// Earlier steps.
  std::array<uint32_t, 3> operands = {};
  /// An input's number, or the bits of a constant.
  uint64_t immediate = 0;

  bool operator==(const Step&) const = default;
};

struct Formula {
  std::vector<Step> steps;
  /// The step that gives each output.
  std::vector<uint32_t> outputs;

  bool operator==(const Formula&) const = default;
};

}  // namespace relight
