#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/kernel/sym_kernel.h"

namespace relight {

struct StripNests {
  Strips strips;
  /// Each does one strip's part of its work.
  std::vector<Nest> nests;
};

/// Takes out of a chain's nests those that touch the values `handed_on`, and cuts them along the
/// outermost dimensions of those values, where all run over these in step. Where they do not, it
/// leaves the nests whole, and gives them scratch for the values.
std::optional<StripNests> cut_into_strips(std::vector<Nest>& nests, std::span<Var* const> handed_on,
                                          GroupPlan& plan);

}  // namespace relight
