#pragma once

// Operators that make, copy and overwrite whole tensors.

#include "runtime/operator/registry.h"

namespace relight {

void define_conversions(Registry& registry);
void define_device_moves(Registry& registry);
void define_factories(Registry& registry);
void define_assignment(Registry& registry);
void define_progressions(Registry& registry);

/// Comes after the extensions to complex tensors, whose copies it shares.
void extend_to_wide_unsigned(Registry& registry);

void differentiate_creation(Derivatives& all);

}  // namespace relight
