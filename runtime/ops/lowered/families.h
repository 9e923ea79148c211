#pragma once

// The operators in which the optimizer spells out products and convolutions for the CPU's kernels.

#include "runtime/operator/registry.h"

namespace relight {

void define_contraction(Registry& registry);
void define_convolution_operands(Registry& registry);
void define_spoiled_results(Registry& registry);
void define_winograd(Registry& registry);

}  // namespace relight
