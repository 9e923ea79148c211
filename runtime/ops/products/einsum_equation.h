#pragma once

#include <string_view>

#include "runtime/shape/layout.h"

namespace relight {

/// An einsum's subscripts as numbers. The result's dimensions have the labels 0, 1 and so on, and
/// those that are summed over follow.
struct EinsumEquation {
  /// Fails unless the text is well formed, and suits operands of these ranks.
  static EinsumEquation parse(std::string_view text, const Sizes& ranks);

  /// The label of each dimension of each operand in turn.
  Sizes labels;
  /// How many operands must be multiplied before each label can be summed over. For a label of the
  /// result, that is more than there are.
  Sizes lifetimes;
};

}  // namespace relight
