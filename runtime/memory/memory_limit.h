#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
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

  /// While it lives, this thread's buffers may pass the limit by as many bytes as `allowance` says.
  /// That is asked only once they would.
  class Overdraft {
   public:
    explicit Overdraft(std::function<size_t()> allowance)
        : allowance_(std::move(allowance)), outer_(std::exchange(overdraft, this)) {}
    Overdraft(const Overdraft&) = delete;
    Overdraft& operator=(const Overdraft&) = delete;
    ~Overdraft() { overdraft = outer_; }

    bool was_used() const { return was_used_; }

   private:
    friend class MemoryLimit;

    const std::function<size_t()> allowance_;
    Overdraft* const outer_;
    /// A custom operator may call another module, whose limit is none of its business.
    const MemoryLimit* const limit_ = in_scope;
    bool was_used_ = false;
  };

  static MemoryLimit* current() { return in_scope; }

  /// Fails with an `Error` where there is no room.
  void charge(size_t bytes);
  void refund(size_t bytes) noexcept;

 private:
  static inline constinit thread_local MemoryLimit* in_scope = nullptr;
  static inline constinit thread_local Overdraft* overdraft = nullptr;

  bool may_overdraw(size_t bytes, size_t used) const;

  const size_t limit_;
  std::atomic<size_t> used_ = 0;
};

}  // namespace relight
