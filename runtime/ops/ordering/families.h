#pragma once

// Operators that sort, search and count.

#include "runtime/operator/registry.h"

namespace relight {

void define_sorting(Registry& registry);
void define_quantiles(Registry& registry);
void define_uniques(Registry& registry);
void define_searching(Registry& registry);
void define_histograms(Registry& registry);

}  // namespace relight
