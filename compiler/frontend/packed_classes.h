#pragma once

#include <string_view>

#include "runtime/type.h"
#include "runtime/value.h"

namespace relight {

/// PyTorch keeps a layer that it has packed for some library in an opaque class, and saves the
/// plain weights and settings. Here a tuple of those stands for the object, so that the
/// optimizer sees the weights. Gives its type, or null for any other class.
TypePtr packed_state_type(std::string_view class_name);

/// Up to PyTorch 1.5, a module declares such a layer as a tensor. Gives the tuple's type, by the
/// operator that the module's source packs with, or else null.
TypePtr type_packed_in(std::string_view source);

/// Gives that tuple for what a file holds of an instance of such a class.
Value restore_packed(std::string_view class_name, const Value& state);

}  // namespace relight
