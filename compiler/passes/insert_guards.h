#pragma once

#include "compiler/passes/worklist.h"

namespace relight {

/// Replaces each `prim::Profile` by a guard on its guess, or by nothing where shape inference has
/// already found a fact or the guess is of no use.
///
/// - An integer, a bool, `None` or an object of the model that was always the same becomes a
///   constant, and so does a tensor of the model that was never written.
/// - Any other tensor gets the layout that was seen.
/// - An integer or a size that varied becomes a symbol. Sizes that varied alike share one.
/// - A tensor that a loop carries unchanged in layout is not guarded on entering the body. The
///   body's result is guarded instead, which inference usually proves redundant.
/// - A tensor that no profiled call has computed becomes an exit, which comes back with a profile.
///
/// Notes each symbol's origin, and each fact that it guesses, in the graph's `Speculation`.
Rule insert_guards();

}  // namespace relight
