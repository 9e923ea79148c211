#pragma once

#include "compiler/ir/builder.h"

namespace relight {

/// Tidies a graph fresh from the frontend, without speculation. What is left defines the meaning of
/// the method for both tiers. Fails on a node that only the optimizer may make, and forgets any
/// facts that a user's text claimed.
void tidy_baseline(Graph& graph);

/// Makes a tidy graph the template for optimized code and for continuations.
///
/// A resume point is put at the start, at the start of each loop body, and after each loop and each
/// effect, so that from any node one can be reached backwards without passing an effect. Its
/// operands are the values that are live there.
///
/// A `prim::Profile` is put on each tensor, each integer that is not plain arithmetic, each object
/// among the parameters, each condition and each trip limit.
void instrument_baseline(Graph& graph);

/// Puts a `prim::Profile` on a value if its type calls for one, and returns what to use from then
/// on. `original` is the value's counterpart in the baseline graph, whose site it shares.
Var* profile_value(Builder& builder, Var* value, const Var* original);

}  // namespace relight
