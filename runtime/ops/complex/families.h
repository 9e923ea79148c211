#pragma once

// Operators on complex tensors and numbers.

#include "runtime/operator/registry.h"

namespace relight {

void define_complex_parts(Registry& registry);
void define_complex_numbers(Registry& registry);

// These two extend operators that must have been defined already.
void extend_elementwise_to_complex(Registry& registry);
void extend_linear_maps_to_complex(Registry& registry);

void differentiate_complex(Derivatives& all);

}  // namespace relight
