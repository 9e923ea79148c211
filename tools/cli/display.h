#pragma once

#include <string>

#include "runtime/value.h"

namespace relight {

/// A snapshot, for people to read. A tensor shows its dtype, its sizes and, if it is large, only
/// the ends of each dimension.
std::string display(const Value& value);

}  // namespace relight
