#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string_view>

#include "interpreter/module/module.h"

namespace relight {

/// A simulation asks for the gradient of one number after each of its calls. Once a module has seen
/// that, its next call gives the gradient at once, and need not be repeated.
struct GradientHabit {
  /// The hash of the method's name, if the host has gone back over the latest call. Otherwise 0.
  std::atomic<size_t> method = 0;
};

/// Fails unless each tensor that requires a gradient is on the module's stream already. A copy that
/// was brought there would have no history.
void check_variables_are_on(const Module& module, std::span<const Value> arguments);

/// Calls a method as eager work, so that gradients can go from its results to its arguments.
Value call_recorded(Module& module, std::string_view method, std::span<Value> arguments,
                    const std::shared_ptr<GradientHabit>& habit, CallStats& stats);

}  // namespace relight
