#pragma once

#include "runtime/operator/registry.h"

namespace relight {

/// The operators between complex and real tensors.
void define_complex_parts(Registry& registry);
void define_complex_numbers(Registry& registry);

// These extend operators that must have been defined.
void extend_elementwise_to_complex(Registry& registry);
void extend_linear_maps_to_complex(Registry& registry);

/// Comes after every other family.
void define_complex_families(Registry& registry);

}  // namespace relight
