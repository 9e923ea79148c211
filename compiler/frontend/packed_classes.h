#pragma once

#include <string_view>

#include "runtime/type.h"

namespace relight {

/// PyTorch keeps a layer that it has packed for some library in an opaque class, and saves that as
/// the tuple of the plain weights and settings. Here that tuple stands for the object, so that the
/// optimizer sees the weights. Gives its type, or null for any other class.
TypePtr packed_state_type(std::string_view class_name);

}  // namespace relight
