#pragma once

#include <vector>

#include "runtime/operator/operator.h"

namespace relight {

/// How much an input channel counts for a convolution's filters: its largest weight in a filter,
/// over that filter's largest.
struct ChannelShare {
  float largest;
  /// Whether at least half of the filters come near to that.
  bool is_common;
};

/// The filters are float32, have four dimensions and are not empty. One whose weights are all tiny
/// counts for little.
std::vector<ChannelShare> channel_shares(const Tensor& filters);

/// `relight::convolve_spoiled`, except that it does not clear the rows that no number refers to. It
/// is in no registry, so that no program can see what their memory held before.
const Operator& convolve_spoiled_without_clearing();

}  // namespace relight
