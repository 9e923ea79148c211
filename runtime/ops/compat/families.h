#pragma once

// Spellings that only PyTorch's own tools write.

#include "runtime/operator/registry.h"

namespace relight {

void define_internal_forms(Registry& registry);
/// Comes after the views, from which it derives their copying forms.
void define_exported(Registry& registry);

}  // namespace relight
