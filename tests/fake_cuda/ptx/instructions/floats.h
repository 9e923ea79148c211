#pragma once

#include <bit>
#include <cfenv>
#include <cmath>
#include <type_traits>

#include "tests/fake_cuda/ptx/statement.h"

namespace fake_cuda {

/// A function of floats, instantiated for both of the host's types. The 16-bit types compute in
/// double, and are rounded afterwards.
struct FloatOperation {
  Operation on_float;
  Operation on_double;

  template <class Function>
  static FloatOperation of(Function f) {
    if constexpr (std::is_invocable_v<Function, float>) {
      return {[f](float a) { return canonical(f(a)); }, [f](double a) { return f(a); }};
    } else if constexpr (std::is_invocable_v<Function, float, float>) {
      return {[f](float a, float b) { return canonical(f(a, b)); },
              [f](double a, double b) { return f(a, b); }};
    } else {
      return {[f](float a, float b, float c) { return canonical(f(a, b, c)); },
              [f](double a, double b, double c) { return f(a, b, c); }};
    }
  }

  /// Single precision keeps neither the sign of a NaN nor its payload.
  static float canonical(float value) {
    return std::isnan(value) ? std::bit_cast<float>(0x7fffffff) : value;
  }
};

/// The modifiers that say how a float is read and written.
struct FloatMode {
  Type type;
  /// As <cfenv> names it.
  int rounding = FE_TONEAREST;
  /// Subnormal numbers become zero.
  bool flushes = false;
  /// Results are clamped to [0, 1].
  bool saturates = false;

  static FloatMode take(Statement& statement, Type type);
};

/// The operation, with the host rounding in a direction from <cfenv>.
Operation rounded(Operation operation, int rounding);
/// From a float of any type to a double, exactly.
Operation widening(Type type);
/// From a double to a float of any type.
Operation narrowing(Type type);

/// A source as the mode reads it.
Register read_float(Statement& statement, const FloatMode& mode, Register source);
/// Flushes and saturates a result in place.
void finish_float(Statement& statement, const FloatMode& mode, Register result);

/// The second elements of pairs. The first need no step, since readers ignore the bits above them.
Registers upper_halves(Statement& statement, Registers pairs);
void assign_pair(Statement& statement, Register result, Register lower, Register upper);

void assign_float(Statement& statement, FloatMode mode, Register result,
                  const FloatOperation& operation, Registers sources);

}  // namespace fake_cuda
