#pragma once

// Operators that apply one formula to each element.

#include "runtime/operator/registry.h"

namespace relight {

void define_pointwise_arithmetic(Registry& registry);
void define_division(Registry& registry);
void define_powers(Registry& registry);
void define_tensor_comparisons(Registry& registry);
void define_selections(Registry& registry);
void define_bitwise(Registry& registry);
void define_transcendentals(Registry& registry);
void define_activations(Registry& registry);
void define_pointwise_conversions(Registry& registry);
void define_special_functions(Registry& registry);

void differentiate_pointwise(Derivatives& all);

}  // namespace relight
