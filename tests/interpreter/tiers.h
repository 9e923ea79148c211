#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <malloc.h>

#include "interpreter/module/module.h"
#include "runtime/element.h"
#include "runtime/value_text.h"

namespace relight {

inline const Options blocking{.jit = JitMode::blocking, .threads = 1, .verify = true};

inline Tensor filled(Sizes sizes, float value, DType dtype = DType::float32) {
  Tensor tensor = Tensor::empty(dtype, std::move(sizes));
  visit_dtype(dtype, [&]<class T>() { std::fill_n(tensor.data<T>(), tensor.numel(), T(value)); });
  return tensor;
}

inline double last_element(const Value& value) {
  return tensor_elements(value.as_tensor()).back().to_double();
}

/// Runs one function in an optimizing engine.
class Tiers {
 public:
  explicit Tiers(const std::string& source, const Options& options = blocking)
      : module_(Source{"test.py", source}, options) {}

  Value call(std::vector<Value> arguments, int times = 1) {
    while (--times > 0) module_.call("forward", arguments);
    return module_.call("forward", std::move(arguments), &last);
  }
  int64_t compilations() const { return module_.compiler_stats().compilations; }
  /// Whether the last call ran only optimized code, and no operator outside a kernel.
  bool was_fused() const { return last.interpreted_runs == 0 && last.interpreted_ops == 0; }
  /// Those that new calls may enter.
  std::vector<VersionReport> live_versions() const {
    std::vector<VersionReport> versions = module_.versions();
    std::erase_if(versions, [](const VersionReport& each) { return !each.why_freed.empty(); });
    return versions;
  }
  Module& module() { return module_; }

  CallStats last;

 private:
  Module module_;
};

inline const std::string chain = "def forward(x, y): return torch.relu(x * y + 1) - x";

inline size_t bytes_in_use() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace relight
