#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/kernel/sym_kernel.h"

namespace relight {

struct StripKernels {
  Strips strips;
  /// The kernels, each of which does one strip's part of its work.
  std::vector<SymKernel> kernels;
};

/// Takes out of a chain's kernels those that touch the values `handed_on`, and cuts them along the
/// outermost dimensions of those values, where all run over these in step. Where they do not, it
/// leaves the kernels whole, and gives them scratch for the values.
std::optional<StripKernels> cut_into_strips(std::vector<SymKernel>& kernels,
                                            std::span<Var* const> handed_on, GroupPlan& plan);

}  // namespace relight
