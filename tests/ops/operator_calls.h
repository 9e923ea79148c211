#pragma once

// Calls of every operator on random arguments, for the tests of what the optimizer believes of it.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/ops/random_calls.h"

namespace relight {

/// All of a layout that means anything.
std::string describe(Layout layout);
/// Tensors read as their layouts.
std::string describe(const Value& value);

struct Call {
  explicit Call(std::vector<Value> values) : arguments(std::move(values)) {}
  Call(RandomCalls& source, const std::vector<Fact>& facts,
       const RandomCalls::Valuation& valuation);

  /// Empty where the operator fails.
  std::optional<std::vector<Value>> results(const Operator& op) const;
  std::string str(const Operator& op) const;

  std::vector<Value> arguments;
};

/// Gives each operator without side effects many sources of arguments. Stops at an operator's first
/// failure, which its other calls would only repeat.
void for_random_calls(const std::function<void(const Operator&, RandomCalls&)>& check_call);

}  // namespace relight
