#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/cli/command.h"
#include "tools/cli/stress/dice.h"

namespace relight::stress {

struct RandomProgram {
  /// Helpers, and then `forward`, which is correct to change in any way that compiles.
  std::string source;
  /// The first few are alike, and the rest change sizes, strides, dtypes or overlaps.
  std::vector<Call> calls;
  double tolerance = 0;
  /// The weights for `module_archive` if `forward` takes a module as `self`, and otherwise `None`.
  Value weights;
};

/// Pointwise operators, reductions, small products, views, writes, containers, modules with state,
/// branches, loops and early exits, on matrices of any dtype. Sums have small integer terms, so the
/// tiers must agree exactly. Most programs are short.
RandomProgram random_script(Dice& dice);

/// Matrix products, convolutions or attention, large enough for tiled kernels, with views, writes
/// and guards between them. Every step is continuous, so a tolerance covers their rounding.
RandomProgram random_network(Dice& dice);

/// A smooth function with views, writes, dicts, effects, branches and loops, and its first or
/// second gradient. It compares the first with central differences, and raises `failed_self_check`.
RandomProgram random_gradient(Dice& dice);
inline constexpr std::string_view failed_self_check =
    "a gradient disagrees with finite differences";

}  // namespace relight::stress
