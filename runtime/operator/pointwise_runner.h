#pragma once

#include <memory>
#include <utility>

#include "runtime/formula/evaluator.h"
#include "runtime/operator/pointwise.h"
#include "runtime/operator/signature_cache.h"

namespace relight {

/// Runs a pointwise operator in the interpreter, on any number of threads at once.
class PointwiseRunner {
 public:
  explicit PointwiseRunner(std::shared_ptr<const Pointwise> definition)
      : definition_(std::move(definition)) {}

  Tensor run(Arguments arguments);

 private:
  struct Plan {
    DType result_dtype;
    /// Its inputs are the operands. Its second output, if any, tells which elements are refused.
    BlockProgram program;
    std::optional<std::string_view> refusal;
  };
  class Call;

  /// A code that is equal for arguments that can share a plan.
  uint64_t signature_code(Arguments arguments) const;
  Plan make_plan(Arguments arguments) const;

  std::shared_ptr<const Pointwise> definition_;
  SignatureCache<Plan> plans_;
};

}  // namespace relight
