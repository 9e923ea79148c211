#pragma once

#include <functional>

#include "tools/cli/stress/random_program.h"

namespace relight::stress {

/// Removes calls, helpers, statements and parts of expressions, until no single removal leaves a
/// program that `still_fails`. That is also asked of programs that do not compile.
RandomProgram shrink(RandomProgram program,
                     const std::function<bool(const RandomProgram&)>& still_fails);

}  // namespace relight::stress
