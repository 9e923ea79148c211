#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "runtime/value.h"

namespace relight {

/// The values that an integer was seen to take.
struct Spread {
  int64_t min = 0;
  int64_t max = 0;
  /// The latest value, unless that was 0 or 1 and an earlier one was more general.
  int64_t typical = 0;
  int64_t latest = 0;
  /// A hash of its changes in their order. Two sizes can cover one range and yet differ in each
  /// call, but then their histories differ too.
  uint64_t history = 0;

  static Spread of(int64_t value) { return {value, value, value, value}; }

  bool varies() const { return min != max; }
  bool operator==(const Spread&) const = default;
};

/// The layouts seen for tensors of one dtype and rank.
struct TensorGuess {
  DType dtype = DType::float32;
  std::vector<Spread> sizes;
  /// The order of the dimensions, if every tensor was dense in the same one. Then `strides` is of
  /// no interest.
  std::optional<DimOrder> order;
  std::vector<Spread> strides;
  /// Whether tensors of another dtype or rank take turns with these.
  bool has_rivals = false;
  /// As in a `SymLayout`.
  bool is_on_host = false;
  /// The latest tensor's role. No guard on a layout checks it.
  GradientRole role = GradientRole::none;

  bool operator==(const TensorGuess&) const = default;
};

/// No profiled call has come this far. As a guess, it says that none will, and as a guard's check
/// it always fails.
struct Unreached {};

/// What the profile suggests of a value: nothing, that it is always the same, an integer's spread,
/// a tensor's layout, or that it is never computed. It becomes a fact only behind a guard.
using Guess = std::variant<std::monostate, Value, Spread, TensorGuess, Unreached>;

}  // namespace relight
