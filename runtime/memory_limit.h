#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include "runtime/ref.h"

namespace relight {

/// A bound on the bytes that a group of buffers hold at once, on the host and the GPU together.
/// Each charge keeps it alive, as a result may outlive its module.
class MemoryLimit : public RefCounted {
 public:
  explicit MemoryLimit(size_t bytes) : limit_(bytes) {}

  /// While it lives, the buffers that this thread makes count against the limit, if that is one.
  class Scope {
   public:
    explicit Scope(MemoryLimit* limit) : outer_(std::exchange(in_scope, limit)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { in_scope = outer_; }

   private:
    MemoryLimit* outer_;
  };

  static MemoryLimit* current() { return in_scope; }

  /// Fails with an `Error` where there is no room.
  void charge(size_t bytes);
  void refund(size_t bytes) noexcept;

 private:
  static inline constinit thread_local MemoryLimit* in_scope = nullptr;

  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace relight
