#pragma once

#include <initializer_list>
#include <string_view>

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

 protected:
  GpuScope();
  ~GpuScope();

 private:
  virtual Value compute(const Operator& op, Arguments arguments) = 0;

  DeviceScope device_{Device::cuda};
  GpuScope* outer_;
};

}  // namespace relight
