#pragma once

// Operators that differentiate, and those that derivatives are written with.

#include "runtime/operator/registry.h"

namespace relight {

/// `torch.autograd`, and what a program may ask or tell the tape.
void define_autograd(Registry& registry);
void define_derivative_helpers(Registry& registry);
/// PyTorch's `*_backward` operators, which a file has if its derivatives were traced.
void define_backward_forms(Registry& registry);

}  // namespace relight
