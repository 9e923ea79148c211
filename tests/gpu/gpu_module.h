#pragma once

#include <algorithm>
#include <string>

#include "runtime/value_text.h"
#include "tests/support/device.h"

namespace relight {

inline Tensor filled(Sizes sizes, float value) {
  Tensor tensor = Tensor::empty(DType::float32, std::move(sizes));
  std::fill_n(tensor.data<float>(), tensor.numel(), value);
  return tensor;
}

inline Tensor indices(const std::vector<int64_t>& values) {
  Tensor tensor = Tensor::empty(DType::int64, {std::ssize(values)});
  std::ranges::copy(values, tensor.data<int64_t>());
  return tensor;
}

inline double last_element(const Value& tensor) {
  return tensor_elements(tensor.as_tensor()).back().to_double();
}

/// A module on the GPU, and what its latest call did.
struct GpuModule {
  explicit GpuModule(std::string source, JitMode jit = JitMode::blocking,
                     std::optional<void*> stream = {})
      : module(Source{"test.py", std::move(source)},
               {.jit = jit, .device = Device::cuda, .cuda_stream = stream, .verify = true}) {}

  Value operator()(const std::vector<Value>& arguments) {
    return call_forward(module, arguments, &stats);
  }

  /// Enough calls for optimized code, and for a graph of its launches.
  void warm_up(const std::vector<Value>& arguments) {
    for (int call = 0; call < 8; ++call) (*this)(arguments);
  }

  Module module;
  CallStats stats;
};

}  // namespace relight
