#pragma once

// An empty list of ints is no list of floats, yet nothing in it says so. The few programs that ask
// make containers which remember their type, and all others are spared the cost.

#include "runtime/value.h"

namespace relight {

/// A shallow copy of a list or a dict that remembers this type.
Value typed_copy(const Value& container, TypePtr type);

/// TorchScript's `isinstance`. A container that remembers no type is judged by its items.
bool is_instance(const Value& value, const Type& type);

}  // namespace relight
