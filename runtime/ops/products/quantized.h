#pragma once

#include "runtime/operator/registry.h"

namespace relight {

/// A packed layer is the tuple of its weight and its bias, and the weight holds the float32 numbers
/// that its integers stand for.
void define_quantized(Registry& registry);

}  // namespace relight
