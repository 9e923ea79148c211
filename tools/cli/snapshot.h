#pragma once

#include "runtime/value.h"

namespace relight {

/// A deep copy that later calls cannot change, and that can be printed and saved: tensors are
/// dense, strings are UTF-8, and an object is a dict of its attributes. Fails on a cycle.
Value snapshot(const Value& value);

}  // namespace relight
