#pragma once

#include <span>

#include "compiler/frontend/export/arguments.h"

namespace relight::exported {

/// An exported graph is right only for inputs like those that it was traced with. Writes the lines
/// that refuse others: by their ranks, their fixed sizes, the ranges and relations of their dynamic
/// sizes, the values that were baked in, and the conditions that tracing took for granted.
void require_assumptions(Script& script, const Json& program, std::span<const UserInput> inputs);

}  // namespace relight::exported
