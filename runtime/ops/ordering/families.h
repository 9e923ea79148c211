#pragma once

// The families that `define_ordering` is made of.

#include "runtime/operator/registry.h"

namespace relight {

void define_sorting(Registry& registry);
void define_quantiles(Registry& registry);
void define_uniques(Registry& registry);
void define_searching(Registry& registry);
void define_histograms(Registry& registry);

}  // namespace relight
