#pragma once

// Matrix products, and the forms in which the optimizer spells out products and convolutions.

#include "runtime/operator/registry.h"

namespace relight {

void define_products(Registry& registry);
void define_einsum_products(Registry& registry);
void define_contraction(Registry& registry);
void define_integer_layers(Registry& registry);
void define_convolution_operands(Registry& registry);
void define_spoiled_results(Registry& registry);
void define_winograd(Registry& registry);
/// The layers that `optimize_for_mobile` packs for XNNPACK, each with bounds for its result. A
/// packed layer is the tuple of the arguments that it was made from, which is also how PyTorch
/// saves it.
void define_prepacked(Registry& registry);

void differentiate_products(Derivatives& all);

}  // namespace relight
