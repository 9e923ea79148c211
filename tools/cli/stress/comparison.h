#pragma once

#include <optional>
#include <string>
#include <vector>

#include "interpreter/module/attributes.h"

namespace relight::stress {

/// All that a caller can observe of one call. The values are the live ones, and no copies.
struct Outcome {
  Value result;
  std::optional<std::string> error;
  std::string printed;
  std::vector<Value> arguments;
  Attributes::Named attributes;
  double seconds = 0;
};

/// Holds outcomes against the interpreter's: values, layouts, and which tensors share a storage.
class Comparison {
 public:
  /// A float may be off by `tolerance` times the largest magnitude in its tensor, or times 0.1 if
  /// that is more. A mask's huge values count only for themselves. Unless `tolerance` is 0, a
  /// 16-bit float may be off by four of its own steps.
  explicit Comparison(double tolerance) : tolerance_(tolerance) {}

  /// Describes the first difference, in a few lines.
  std::optional<std::string> find_difference(const Outcome& expected, const Outcome& seen);

  /// The largest deviation among the floats of 32 bits or more that passed, in the measure of the
  /// tolerance.
  double largest_deviation() const { return largest_deviation_; }

 private:
  class Walk;

  double tolerance_;
  double largest_deviation_ = 0;
};

}  // namespace relight::stress
