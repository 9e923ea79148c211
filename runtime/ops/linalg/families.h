#pragma once

#include "runtime/operator/registry.h"

namespace relight {

/// The kernels that the other two are composites of.
void define_factorization_kernels(Registry& registry);
void define_linear_systems(Registry& registry);
void define_matrix_spectra(Registry& registry);

}  // namespace relight
