#pragma once

// Calls like a given one, with other numbers, or tensors that lie or measure otherwise. Their
// elements are the original's, so that indices stay in range. They need not suit the model: errors
// must agree too.

#include <string>
#include <vector>

#include "tools/cli/command.h"

namespace relight::stress {

struct Variation {
  /// A name for reports, such as `each size 8 made 9`.
  std::string name;
  Call arguments;
};

/// Equal sizes change together, and then one at a time. Small changes come first, and sizes of 0
/// last.
std::vector<Variation> vary_sizes(const Call& call);
/// Other orders of the dimensions, gaps, an odd address, and strides of 0.
std::vector<Variation> vary_strides(const Call& call);
/// Two tensors become one, or overlap in part.
std::vector<Variation> vary_overlap(const Call& call);
/// The ints, floats and bools among the arguments, one at a time.
std::vector<Variation> vary_numbers(const Call& call);

/// A copy on the host, at half its value, of a tensor of real floats on any device.
Tensor halved(const Tensor& weight);

/// A text that is equal for calls whose tensors have equal dtypes and ranks.
std::string kind_of(const Call& call);

}  // namespace relight::stress
