#pragma once

// Factorizations of matrices, and the operators that are built on them.

#include "runtime/operator/registry.h"

namespace relight {

void define_factorization_kernels(Registry& registry);
void define_linear_systems(Registry& registry);
void define_small_systems(Registry& registry);
void define_matrix_spectra(Registry& registry);

void differentiate_linear_algebra(Derivatives& all);

}  // namespace relight
