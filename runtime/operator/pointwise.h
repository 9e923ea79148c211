#pragma once

#include <optional>
#include <span>

#include "runtime/formula/expr.h"
#include "runtime/operator/operator.h"

namespace relight {

/// The definition of a pointwise operator. Its arguments of type `Tensor`, `Scalar` and `float`
/// are its operands. Any other, such as a requested dtype, is a setting, known when it is traced.
class Pointwise {
 public:
  /// Whether the schema's argument at this position is an operand.
  bool is_operand(size_t argument) const;

  /// Records the operator's work on one element: promotion, the formula, and rounding to the
  /// result's dtype. `facts` has one entry for each argument, and is one that `infer` accepted.
  /// `operands` has one for each operand, in a tensor's own dtype or a number's (bool, int64,
  /// float64).
  Expr trace(std::span<const Fact> facts, std::span<const Expr> operands) const;

  /// Whether some elements make the operator fail on these arguments, as in dividing integers by
  /// anything but a nonzero constant.
  bool checks_elements(std::span<const Fact> facts) const;
};

}  // namespace relight
