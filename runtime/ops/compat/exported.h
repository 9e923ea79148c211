#pragma once

#include "runtime/operator/registry.h"

namespace relight {

/// The operators that graphs of `torch.export` use and scripts do not. Comes after the views, from
/// which it derives their copying forms.
void define_exported(Registry& registry);

}  // namespace relight
