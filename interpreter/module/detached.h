#pragma once

#include "runtime/value.h"

namespace relight {

/// An equal value that a thread may look into while a call changes the original: its lists and
/// dicts are copies, and its tensors are views, which no `resize_` reaches. No element is copied.
Value detached(const Value& value);

}  // namespace relight
