#pragma once

// Operators that measure, view, cut, join and rearrange tensors.

#include "runtime/operator/registry.h"

namespace relight {

void define_metadata(Registry& registry);
void define_views(Registry& registry);
void define_reshaping(Registry& registry);
void define_splitting(Registry& registry);
void define_joining(Registry& registry);
void define_padding_and_flips(Registry& registry);
void define_arrangements(Registry& registry);
void define_restriding(Registry& registry);
void define_diagonals(Registry& registry);

void differentiate_shapes(Derivatives& all);

}  // namespace relight
