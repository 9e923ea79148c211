#pragma once

#include <memory>
#include <optional>

#include "interpreter/bytecode/backend.h"
#include "runtime/operator/operator.h"

namespace relight {

class GpuCall;

/// Runs single operators on a GPU. Each is a graph of one node, which the optimizer compiles with
/// its sizes as symbols. So there is no second set of kernels, and the tiers round alike.
class GpuOperators {
 public:
  /// The backend must outlive this object, and have a stream.
  explicit GpuOperators(const Backend& backend);
  ~GpuOperators();

  cuda::Stream& stream() const { return *backend_.stream; }

  /// Does and gives nothing where the optimizer has no kernel for the call, or its shape function
  /// refuses it. An operator that writes gives `None`. Many threads may call this.
  std::optional<Value> run(const Operator& op, Arguments arguments, GpuCall& call);

 private:
  class Cache;

  const Backend& backend_;
  std::unique_ptr<Cache> cache_;
};

}  // namespace relight
