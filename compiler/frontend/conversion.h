#pragma once

#include <cstdint>
#include <optional>

#include "compiler/frontend/emitter.h"

namespace relight::frontend {

/// How a value comes to serve where some type is wanted.
struct Conversion {
  enum class Kind : uint8_t { keep, retype, tuple_to_list, to_number, to_float, to_int, to_device };

  static std::optional<Conversion> find(const Var* value, const TypePtr& wanted);
  /// The result's type is the wanted one, or a narrower one.
  Var* apply(Emitter& emit, Var* value) const;

  Kind kind = Kind::keep;
  /// The cost is zero for a perfect fit. One conversion of a value outweighs any number of loose
  /// fits.
  int cost = 0;
  TypePtr target;
};

/// Converts the value if it has to, and fails if it cannot. `role` names it, as in "the result".
Var* convert(Emitter& emit, Var* value, const TypePtr& wanted, std::string_view role);

}  // namespace relight::frontend
