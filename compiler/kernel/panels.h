#pragma once

#include <cstdint>

#include "runtime/tensor.h"

namespace relight {

/// Rearranges weights of the shape `[batches..., columns, terms...]` as
/// `[batches..., panels, terms..., width]`. Zeros fill up the last panel.
Tensor pack_panels(const Tensor& weights, int64_t column_dim, int64_t width);

}  // namespace relight
