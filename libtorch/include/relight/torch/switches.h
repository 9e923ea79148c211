#pragma once

// Settings of the whole process. Those of PyTorch's JIT are accepted, and change no result.

#include <atomic>
#include <utility>
#include <vector>

#include <relight/torch/tensor.h>

// relight gives the answers of this release.
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 13
#define TORCH_VERSION_PATCH 0
#define TORCH_VERSION "2.13.0"

namespace at {
inline namespace on_relight {

inline void set_num_threads(int threads) {
  TORCH_CHECK(threads > 0, "Expected positive number of threads");
  relight::libtorch::check(relight_set_eager_threads(threads));
}
inline int get_num_threads() { return relight::libtorch::ask<int32_t>(relight_get_eager_threads); }
inline void init_num_threads() {}
/// What a script forks runs at once, on its own thread.
inline void set_num_interop_threads(int) {}
inline int get_num_interop_threads() { return 1; }

/// Seeds the calling thread's generator.
inline void manual_seed(uint64_t seed) { relight_manual_seed(seed); }

inline bool hasCUDA() { return relight_gpu_count() > 0; }
inline bool hasMPS() { return false; }

/// These allow libtorch to be less exact, or choose among libraries that relight does not use.
class Context {
 public:
  void setAllowTF32CuBLAS(bool) {}
  void setAllowTF32CuDNN(bool) {}
  void setBenchmarkCuDNN(bool) {}
  void setUserEnabledCuDNN(bool) {}
  void setUserEnabledMkldnn(bool) {}
};

inline Context& globalContext() {
  static Context context;
  return context;
}

}  // namespace on_relight
}  // namespace at

namespace torch {

namespace cuda {
inline namespace on_relight {

inline DeviceIndex device_count() { return static_cast<DeviceIndex>(relight_gpu_count()); }
inline bool is_available() { return device_count() > 0; }
inline bool cudnn_is_available() { return false; }
/// All work is on the default stream, so reading one number waits for it.
inline void synchronize(int64_t index = -1) {
  zeros({}, Device(kCUDA, static_cast<DeviceIndex>(index))).item();
}

}  // namespace on_relight
}  // namespace cuda

namespace mps {
inline namespace on_relight {
inline bool is_available() { return false; }
}  // namespace on_relight
}  // namespace mps

namespace jit {
inline namespace on_relight {

enum class FusionBehavior : uint8_t { STATIC, DYNAMIC };
using FusionStrategy = std::vector<std::pair<FusionBehavior, size_t>>;

inline void setFusionStrategy(const FusionStrategy&) {}
inline void setGraphExecutorOptimize(bool) {}
inline void setTensorExprFuserEnabled(bool) {}
inline void overrideCanFuseOnCPU(bool) {}
inline void overrideCanFuseOnGPU(bool) {}

inline std::atomic<bool>& getProfilingMode() {
  static std::atomic<bool> mode = true;
  return mode;
}
inline std::atomic<bool>& getExecutorMode() {
  static std::atomic<bool> mode = true;
  return mode;
}

struct GraphOptimizerEnabledGuard {
  GraphOptimizerEnabledGuard(bool) {}
};

}  // namespace on_relight
}  // namespace jit

}  // namespace torch
