#pragma once

#include "runtime/operator/registry.h"

namespace relight {

/// The layers that `optimize_for_mobile` packs for XNNPACK, each with bounds for its result. A
/// packed layer is the tuple of the arguments that it was made from, which is also how PyTorch
/// saves it.
void define_prepacked(Registry& registry);

}  // namespace relight
