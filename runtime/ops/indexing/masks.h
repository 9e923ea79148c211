#pragma once

#include "runtime/tensor.h"

namespace relight {

/// A row of indices for each element that is not zero, in row-major order.
Tensor nonzero(const Tensor& self);

}  // namespace relight
