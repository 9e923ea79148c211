#pragma once

// A thread keeps the vectors of a few dead lists and tuples, for new ones to take.

#include <vector>

#include "runtime/value.h"

namespace relight {

/// An empty vector, which may have room already.
std::vector<Value> take_spare_items();

/// Destroys the items, and may take the vector's memory.
void keep_spare_items(std::vector<Value>& items) noexcept;

}  // namespace relight
