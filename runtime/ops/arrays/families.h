#pragma once

// The general functions on arrays, most of them composites of the basic families.

#include "runtime/operator/registry.h"

namespace relight {

void define_array_families(Registry& registry);

void define_arrangements(Registry& registry);
void define_restriding(Registry& registry);
void define_diagonals(Registry& registry);
void define_contractions(Registry& registry);
void define_distances(Registry& registry);
void define_scans(Registry& registry);
void define_progressions(Registry& registry);
void define_special_functions(Registry& registry);
void define_sampling(Registry& registry);
void define_dropouts(Registry& registry);
void define_losses(Registry& registry);

}  // namespace relight
