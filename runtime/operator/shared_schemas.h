#pragma once

#include <string_view>
#include <vector>

#include "runtime/operator/pointwise.h"
#include "runtime/operator/reduction.h"
#include "runtime/operator/registry.h"

namespace relight {

/// Operators that share a definition: `aten::` and each name, with each signature and one tensor
/// for a result. A signature starts with its overload's name, as in `.Scalar(Tensor self, ...)`.
struct SharedSchemas {
  using Texts = std::vector<std::string_view>;

  Texts names;
  Texts signatures;

  /// The names with the signature `(Tensor self)`.
  static SharedSchemas unary(Texts names);
  /// The names with the signature `(Tensor self, Tensor other)`.
  static SharedSchemas binary(Texts names);
  /// The overloads `Tensor` and `Scalar`, named for the type of `other`.
  static SharedSchemas tensor_or_scalar(Texts names);
};

void add_pointwise(Registry& registry, const SharedSchemas& schemas,
                   const PointwiseOptions& options, PointwiseBody body);
/// Adds a formula that stores or compares with its `Scalar` operands, and so refuses one that an
/// integer result cannot hold. The formula itself, which cannot fail, is `relight::` and the name.
void add_pointwise_of_fitting_numbers(Registry& registry, const SharedSchemas& schemas,
                                      const PointwiseOptions& options, PointwiseBody body);
void add_reductions(Registry& registry, const SharedSchemas& schemas, const ReductionSteps& steps);
void add_composites(Registry& registry, const SharedSchemas& schemas, std::string_view body);

}  // namespace relight
