#pragma once

#include "runtime/operator/operator.h"

namespace relight {

/// `relight::convolve_spoiled`, except that it does not clear the rows that no number refers to. It
/// is in no registry, so that no program can see what their memory held before.
const Operator& convolve_spoiled_without_clearing();

}  // namespace relight
