#pragma once

// Operators that draw random numbers.

#include "runtime/operator/registry.h"

namespace relight {

void define_draws(Registry& registry);
void define_sampling(Registry& registry);
void define_dropouts(Registry& registry);

}  // namespace relight
