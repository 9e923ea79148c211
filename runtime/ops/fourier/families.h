#pragma once

// Fourier transforms.

#include "runtime/operator/registry.h"

namespace relight {

void define_fourier_transforms(Registry& registry);
void define_short_time_transforms(Registry& registry);

void differentiate_fourier(Derivatives& all);

}  // namespace relight
