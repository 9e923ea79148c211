#pragma once

#include <span>

#include "compiler/frontend/export/arguments.h"

namespace relight::exported {

/// Writes the lines that refuse a call unless each condition holds. Those are Python over the sizes
/// and strides of the inputs, which they reach through a dict called `L`.
void require_conditions(Script& script, std::span<const Json> conditions,
                        std::span<const UserInput> inputs);

}  // namespace relight::exported
