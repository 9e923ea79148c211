#pragma once

#include <atomic>
#include <string>

#include "runtime/cuda/driver.h"

namespace relight::cuda {

/// The first device that the driver shows, with its primary context, which a host that uses CUDA
/// itself shares. It stays open until the process ends.
class Gpu {
 public:
  /// Fails, in one line, where there is no driver or no device.
  static const Gpu& get();
  /// Until `get` has succeeded, no tensor can be on a GPU.
  static bool is_open() { return was_opened.load(std::memory_order_relaxed); }

  /// While it lives, the context is current on this thread. Every driver call needs that.
  class Current {
   public:
    explicit Current(const Gpu& gpu);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

   private:
    const Driver& driver_;
  };

  const Driver& driver() const { return driver_; }
  /// The compute capability as one number, such as 86.
  int compute_capability() const { return compute_capability_; }

  /// Has the driver compile the text. The code stays loaded.
  FunctionHandle load(const std::string& ptx, const char* entry) const;

 private:
  Gpu();

  static inline std::atomic<bool> was_opened = false;

  Driver driver_;
  ContextHandle context_ = nullptr;
  int compute_capability_ = 0;
};

}  // namespace relight::cuda
