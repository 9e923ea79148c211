#pragma once

#include <span>
#include <string_view>

#include "runtime/value.h"

namespace relight {

/// Runs a built-in operator as eager work, and consumes the arguments. They are in the schema's
/// order, and the last ones may be left to their defaults.
///
/// `aten::add.Tensor` names one overload, `aten::sum.` the unnamed one, and `aten::add` the first
/// that takes the arguments. It runs on a GPU if a tensor is there, or a device names one.
Value call_operator(std::string_view name, std::span<Value> arguments);

}  // namespace relight
