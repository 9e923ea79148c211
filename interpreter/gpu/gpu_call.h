#pragma once

#include <functional>
#include <vector>

#include "compiler/ir/source.h"
#include "interpreter/options.h"
#include "runtime/cuda/scope.h"
#include "runtime/support/error.h"

namespace relight {

class GpuOperators;

/// The failure of an earlier node than the one that is running. It has its traceback already.
struct DeferredError : Error {
  using Error::Error;
};

/// One call of a method whose tensors are on a GPU. Both tiers run their operators through it.
///
/// Reading the flag of a bad index would wait for the GPU, so such checks are put off until the
/// program is about to do what its caller could see, or waits anyway.
class GpuCall final : public GpuScope {
 public:
  GpuCall(GpuOperators& operators, CallStats& stats) : operators_(operators), stats_(stats) {}

  /// Runs the whole of the call. When it returns or fails, its work has gone to the driver.
  Value complete(const std::function<Value()>& body);

  Value run(const Operator& op, Arguments arguments, const LocationPtr& location);
  /// Must be called before each write that is not an operator's.
  void before_write();

 private:
  struct DeferredCheck {
    const Operator* op;
    std::vector<Value> arguments;
    LocationPtr location;
  };

  Value compute(const Operator& op, Arguments arguments) override;
  Value scatter(const Operator& op, Arguments arguments);
  Value overwrite(const Operator& op, Arguments arguments);
  Value make_round_trip(const Operator& op, Arguments arguments);
  void run_deferred_checks();

  GpuOperators& operators_;
  CallStats& stats_;
  std::vector<DeferredCheck> deferred_;
  /// Where the program calls the operator that is under way. What that runs in turn is its own
  /// business.
  const LocationPtr* current_ = nullptr;
};

}  // namespace relight
