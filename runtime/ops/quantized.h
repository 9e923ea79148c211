#pragma once

#include "runtime/operator/registry.h"

namespace relight {

/// PyTorch's opaque class for a quantized layer's weight and bias. Here it is the tuple of the two,
/// and the weight holds the float32 numbers that its integers stand for.
inline constexpr std::string_view packed_linear_class =
    "__torch__.torch.classes.quantized.LinearPackedParamsBase";

void define_quantized(Registry& registry);

}  // namespace relight
