#pragma once

// The primitives that have no inline form. Both tiers call the same host function, and so agree
// to the bit.

#include <optional>
#include <string>
#include <vector>

#include "runtime/formula/formula.h"

namespace relight {

struct LibraryFunction {
  /// The C library's name, such as `tanf` or `tan`.
  std::string name;
  /// Takes as many elements as the primitive's arity, by value, and returns one.
  void (*address)();
};

/// Gives nothing where the primitive is computed inline in this dtype.
std::optional<LibraryFunction> library_function(Primitive primitive, DType dtype);
/// All that generated code may call, whatever else the process has under their names.
std::vector<LibraryFunction> library_functions();

/// Whether the interpreter's elementary functions use fused multiply-adds on this CPU. Generated
/// code must use them exactly if the interpreter does.
bool uses_fused_multiply_add();

}  // namespace relight
