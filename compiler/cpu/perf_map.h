#pragma once

#include <string_view>

#include "compiler/cpu/code_loader.h"

namespace relight {

/// Tells Linux's `perf` the name of the code that was loaded from the object file `object`. Does
/// nothing unless the environment variable RELIGHT_PERF_MAP is set.
void add_to_perf_map(std::string_view name, LoadedFunction code, std::string_view object);

}  // namespace relight
