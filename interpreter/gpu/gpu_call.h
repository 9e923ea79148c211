#pragma once

#include <functional>
#include <optional>

#include "interpreter/bytecode/bytecode.h"
#include "interpreter/gpu/gpu_operators.h"
#include "interpreter/options.h"
#include "runtime/cuda/scope.h"

namespace relight {

/// One call of a method on a GPU. Both tiers run their operators through it.
///
/// To learn of a bad index, the host must wait for the GPU. That is put off until the program is
/// about to do what its caller could see, or waits anyway.
class GpuCall final : public GpuScope {
 public:
  GpuCall(GpuOperators& operators, CallStats& stats);

  /// Runs the whole of the call. When it returns or fails, its work has gone to the driver.
  Value complete(const std::function<Value()>& body);

  /// In place of a call: waits, and fails for a bad index that earlier calls have left unreported.
  void synchronize();

  Value run(const Operator& op, Arguments arguments, const Origin& origin);
  /// Must be called before each write that is not an operator's, unless it is private.
  void before_write();

  /// Gives the address of the fault record, and the site's number. The next wait then reads the
  /// record.
  std::array<int64_t, 2> begin_check(const Origin& origin, const std::string& complaint);
  /// Makes the record if the call has none yet. Kernels that write it need `watch_faults` too.
  const Ref<Storage>& fault_record();
  void watch_faults();

  /// Runs the operator as generated kernels. Does and gives nothing where there are none.
  std::optional<Value> run_as_kernels(const Operator& op, Arguments arguments,
                                      GenericCall::Integers integers) {
    return operators_.run(op, arguments, integers, *this);
  }
  GpuOperators& operators() { return operators_; }

 private:
  Value compute(const Operator& op, Arguments arguments) override;
  Value compute_on_gpu(const Operator& op, Arguments arguments);
  Value make_round_trip(const Operator& op, Arguments arguments);
  void report_faults();

  GpuOperators& operators_;
  CallStats& stats_;
  /// A graph of the host's cannot wait for its faults, and a host that defers errors does not want
  /// to.
  bool has_lasting_record_;
  Ref<Storage> fault_record_;
  /// Where the program calls the operator that is under way. What that runs in turn is its own
  /// business.
  const Origin* current_ = nullptr;
  bool is_current_seen_ = false;
};

}  // namespace relight
