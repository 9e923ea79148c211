#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "runtime/formula/expr.h"
#include "runtime/operator/domain.h"
#include "runtime/operator/operator.h"

namespace relight {

/// What a reduction knows of the elements so far: one value, or two.
using ReductionState = std::vector<Expr>;

struct ReducedElement {
  /// The element in the reduction's dtype, or in float32 if that is a 16-bit float.
  Expr value;
  /// An int64 that counts through the reduced dimensions.
  Expr position;
  /// The schema's `Scalar`, in the dtype of `value`.
  Expr parameter;
};

struct ReducedWhole {
  ReductionState state;
  /// The count and the parameter are in the dtype of the elements' values.
  Expr count;
  Expr parameter;
  /// The reduction's own dtype.
  DType dtype;
};

/// A reduction's schema starts with the tensor. It may have `dim` (an int or a list, perhaps
/// optional), `keepdim`, an optional `dtype` and one `Scalar`. Results are contiguous.
struct ReductionSteps {
  Domain domain = Domain::any;
  /// The reduction's dtype for an input's, unless the caller asks for one.
  DType (*dtype)(DType input) = [](DType input) { return input; };
  /// Fails where a reduced dimension is empty.
  bool needs_elements = false;
  /// `dim=[]` reduces nothing, instead of everything.
  bool takes_empty_dims_literally = false;

  /// Gives the identity of `combine`, which is the state of no elements. `like` has the dtype of
  /// the elements' values.
  ReductionState (*initial)(Expr like);
  ReductionState (*start)(const ReducedElement&) = [](const ReducedElement& element) {
    return ReductionState{element.value};
  };
  /// Merges two states. It must be commutative and, but for rounding, associative.
  ReductionState (*combine)(const ReductionState&, const ReductionState&);
  /// Gives each result, in its dtype.
  std::vector<Expr> (*finish)(const ReducedWhole&) = [](const ReducedWhole& whole) {
    return std::vector{cast(whole.state[0], whole.dtype)};
  };
};

Operator reduction(std::string_view schema, const ReductionSteps& steps);

/// One call of a reduction whose state is a single value, for a kernel to record.
struct TracedReduction {
  /// Whether each dimension of the input is reduced.
  SmallVector<bool> is_reduced;
  bool keeps_dims = false;
  /// Gives the state of one element, which comes in its tensor's dtype.
  std::function<Expr(Expr element)> start;
  /// Gives the identity of `combine`, as a constant.
  std::function<Expr(FormulaBuilder&)> initial;
  std::function<Expr(Expr, Expr)> combine;
  /// `count` is an int64.
  std::function<Expr(Expr total, Expr count)> finish;
};

// Parts for a `ReductionSteps` whose state is one value.

template <int value>
ReductionState initially(Expr like) {
  return {literal(like, value)};
}

template <Primitive primitive>
ReductionState combined_by(const ReductionState& a, const ReductionState& b) {
  return {apply(primitive, a[0], b[0])};
}

}  // namespace relight
