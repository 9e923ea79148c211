#pragma once

#include <initializer_list>
#include <string_view>

#include "runtime/cuda/queue.h"
#include "runtime/operator/operator.h"

namespace relight {

/// While one lives, this thread runs a program on a GPU. It is how the runtime reaches generated
/// kernels, which belong to a layer above.
class GpuScope {
 public:
  GpuScope(const GpuScope&) = delete;
  GpuScope& operator=(const GpuScope&) = delete;

  /// Runs the built-in operator with this qualified name on the GPU. All arguments are given.
  static Value call(std::string_view name, std::initializer_list<Value> arguments);
  /// The queue of the innermost scope.
  static cuda::Queue& current_queue();

  cuda::Queue& queue() { return queue_; }

 protected:
  /// The work goes to `handle`, which is the stream's own unless the host is capturing another.
  GpuScope(cuda::Stream& stream, cuda::StreamHandle handle, bool uses_tensor_cores);
  ~GpuScope();

 private:
  virtual Value compute(const Operator& op, Arguments arguments) = 0;

  cuda::Queue queue_;
  DeviceScope device_;
  GpuScope* outer_;
};

}  // namespace relight
