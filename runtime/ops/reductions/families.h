#pragma once

// Operators that fold dimensions away, or run along them.

#include "runtime/operator/registry.h"

namespace relight {

void define_totals(Registry& registry);
void define_reduced_extrema(Registry& registry);
void define_norms(Registry& registry);
void define_standardizations(Registry& registry);
void define_distances(Registry& registry);
void define_scans(Registry& registry);

void differentiate_reductions(Derivatives& all);

}  // namespace relight
