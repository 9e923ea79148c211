#pragma once

#include <string_view>

#include "compiler/kernel/kernel.h"

namespace relight {

/// Tells Linux's `perf` the name of the code that was loaded from the object file `object`. Does
/// nothing unless the environment variable RELIGHT_PERF_MAP is set.
void add_to_perf_map(const Kernel& kernel, KernelFunction code, std::string_view object);

}  // namespace relight
