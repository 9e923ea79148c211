#pragma once

// Arithmetic on one element, as data. An operator's formula is C++ over `Expr`, and running it
// records a `Formula`. The interpreter evaluates that on blocks of elements, and the code
// generators translate it, so all three take their meaning from one definition.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/dtype.h"

namespace relight {

/// No primitive traps. Operands share one dtype, except for `cast` and `select`'s condition, and
/// float16 and bfloat16 occur only in `input` and `cast`. A bool is stored as a byte, 0 or 1.
/// Integers wrap around, and only uint8 is unsigned. Floats follow IEEE 754, rounding to nearest
/// with subnormals, and the sign and payload of a NaN result are unspecified.
enum class Primitive : uint8_t {
  input,
  /// The immediate holds the element's bits, zero-extended.
  constant,
  /// Converts between two different dtypes, one of which is float32 if the other is a 16-bit float.
  /// To bool: `a != 0`, so NaN is true. Between integers: wraps. To a float: rounds to nearest.
  /// From a float to int32 or int64: truncates, and NaN or a value out of range gives the least
  /// integer, as on x86. A float is never cast straight to a narrower integer.
  cast,
  /// `a ? b : c`, where `a` is a bool.
  select,

  // These take integers and floats.
  add,
  subtract,
  multiply,
  /// Integers truncate. `a / 0` is 0, and `MIN / -1` is MIN.
  divide,
  /// Flips the sign of a float, also of 0.
  negate,
  /// `absolute(MIN)` is MIN.
  absolute,
  /// `a != a ? a : (a < b ? a : b)`: NaN wins, and of two zeros the second.
  minimum,
  /// `a != a ? a : (a > b ? a : b)`.
  maximum,

  // These take integers and floats, and give a bool. With a NaN, only `not_equal` is true.
  equal,
  not_equal,
  less,
  less_equal,

  // These take bools and integers.
  bit_and,
  bit_or,
  bit_xor,

  // These take integers.
  /// Has the sign of `a`. `a % 0` and `MIN % -1` are 0.
  remainder,
  /// Gives 0 where `b` is negative or at least the width.
  shift_left,
  /// Shifts arithmetically, except on uint8. Where `b` is negative or at least the width, all bits
  /// leave: the result is -1 for a negative `a`, and otherwise 0.
  shift_right,

  // These take floats, and are exactly rounded.
  sqrt,
  floor,
  ceil,
  truncate,
  /// Ties go to the even integer.
  round,
  copy_sign,

  // These take floats, and elementary.h computes them.
  exp,
  expm1,
  log,
  tanh,

  // These take floats. elementary.h computes them in float32, and math_library.h in float64.
  erf,
  sin,
  cos,

  // These take floats, and math_library.h computes them.
  exp2,
  log2,
  log10,
  log1p,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  erfc,
  pow,
  atan2,
  fmod,
  hypot,
  nextafter,
};

/// The groups into which the primitives fall.
enum class PrimitiveKind : uint8_t {
  leaf,
  cast,
  select,
  arithmetic,
  comparison,
  bitwise,
  integer,
  floating,
  elementary,
  library,
};

struct PrimitiveInfo {
  std::string_view name;
  uint32_t arity;
  PrimitiveKind kind;
};

const PrimitiveInfo& info(Primitive primitive);

/// Whether primitives of this kind, other than leaves and casts, compute in the dtype.
bool accepts(PrimitiveKind kind, DType dtype);

struct Step {
  Primitive primitive;
  /// The dtype of the step's result.
  DType dtype;
  /// Earlier steps, as many as the primitive's arity, and then zeros.
  std::array<uint32_t, 3> operands = {};
  /// An input's number, or the bits of a constant.
  uint64_t immediate = 0;

  bool operator==(const Step&) const = default;
};

struct Formula {
  std::vector<Step> steps;
  /// The step that gives each output.
  std::vector<uint32_t> outputs;

  /// One line for each step, such as `%2 : float32 = add(%0, %1)`, and one for the outputs.
  std::string str() const;
  std::string on_one_line() const;

  bool operator==(const Formula&) const = default;
};

}  // namespace relight
