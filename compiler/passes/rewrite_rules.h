#pragma once

// The rewrites that the optimizer knows. Each keeps dtypes, layouts, NaNs, signed zeros and
// aliasing. Those of products may round differently, as they reassociate.

#include "compiler/passes/worklist.h"

namespace relight {

/// Drops operators that change no element, and divides by a power of two through its reciprocal.
Rule simplify_algebra();

/// Folds a batch norm with constant statistics into the convolution or linear layer before it.
Rule fold_batch_norms();

/// Makes one product of linear layers with constant weights that share their input.
Rule merge_linears();

/// Makes one batched product of independent ones that have the same shapes and small constant
/// weights.
Rule batch_products();

}  // namespace relight
