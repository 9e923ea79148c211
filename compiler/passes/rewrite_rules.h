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

/// Spells out a small matrix product or 1-D convolution as a sum of broadcast products. Fusion
/// makes that one kernel with what follows it, and the scheduler tiles it and packs constant
/// weights.
Rule expand_small_products();

/// Expresses lookups by the one gather that fuses, behind a guard that the indices are in range.
/// Where they are not, the interpreter raises the error.
Rule expand_gathers();

}  // namespace relight
