#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "interpreter/bytecode/backend.h"
#include "interpreter/gpu/faults.h"
#include "interpreter/gpu/generic_call.h"

namespace relight {

class GpuCall;

/// What the calls of a module on a GPU share, and above all the code for single operators.
///
/// Each operator is a graph of one node, which the optimizer compiles with its sizes as symbols. So
/// there is no second set of kernels, and the tiers round alike.
class GpuOperators {
 public:
  /// The backend has a stream.
  GpuOperators(Backend backend, bool defers_errors);
  ~GpuOperators();

  cuda::Stream& stream() const { return *backend_.stream; }
  const Target& target() const { return backend_.target; }

  /// Does and gives nothing where the optimizer has no kernel for the call, or its shape function
  /// refuses it. An operator that writes gives `None`. Many threads may call this.
  std::optional<Value> run(const Operator& op, Arguments arguments, GenericCall::Integers integers,
                           GpuCall& call);
  /// Runs a composite one operator at a time, which it can whatever its arguments are.
  static Value interpret(const Operator& composite, Arguments arguments, GpuCall& call);
  /// The one function of a program. It stays loaded as long as this object lives.
  const cuda::Function& function_of(const GpuProgram& program);

  /// The record of the calls that do not wait for their own: those whose errors are deferred, and
  /// those in a graph of the host's.
  const Ref<Storage>& lasting_fault_record();

  FaultSites fault_sites;
  const bool defers_index_errors;
  /// Whether any kernel may have written the lasting record.
  std::atomic<bool> has_unread_faults = false;

 private:
  class Cache;

  Backend backend_;
  std::unique_ptr<Cache> cache_;
  std::mutex record_mutex_;
  Ref<Storage> lasting_fault_record_;
};

}  // namespace relight
