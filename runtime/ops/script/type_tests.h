#pragma once

#include "runtime/operator/registry.h"

namespace relight {

/// What `isinstance` needs to tell containers apart.
void define_type_tests(Registry& registry);

}  // namespace relight
