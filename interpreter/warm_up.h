#pragma once

#include <span>
#include <string_view>

#include "interpreter/module.h"

namespace relight {

/// Makes the call on a clone and on copies of the arguments, so that it changes neither, and
/// several times if the module has state. Returns whether it stayed in optimized code from start to
/// end.
bool rehearse(Module& module, std::string_view method, std::span<const Value> examples);

/// Rehearses until that is so, if the module may compile. Fails if the call or a compilation does.
void warm_up(Module& module, std::string_view method, std::span<const Value> examples);

}  // namespace relight
