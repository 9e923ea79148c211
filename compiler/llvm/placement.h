#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/kernel/kernel.h"
#include "runtime/support/small_vector.h"

namespace relight {

/// The outermost place in a kernel at which a step can be computed.
struct Placement {
  /// How many axes enclose it.
  size_t depth = 0;
  std::optional<uint32_t> loop;
  /// How many extents of that loop enclose it.
  size_t level = 0;
};

/// Gives a placement for each step of the body. Throws `std::logic_error` if a step belongs to two
/// loops, or comes before one that it depends on.
std::vector<Placement> place_steps(const Kernel& kernel);

/// The access that `step` reads, if any.
const Access* access_of(const Kernel& kernel, const Step& step);
/// The number of the reduction whose result `step` is, if any.
std::optional<uint32_t> reduction_of(const Kernel& kernel, const Step& step);

using StepList = SmallVector<uint32_t, 3>;

/// The steps of the term and the factor.
StepList terms_of(const Kernel& kernel, const Reduction& reduction);
/// The steps that `step` needs directly: its operands, its lookup, or its reduction's terms.
StepList sources_of(const Kernel& kernel, const Step& step);

}  // namespace relight
