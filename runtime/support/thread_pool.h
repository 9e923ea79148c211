#pragma once

#include <cstdint>
#include <memory>

#include "runtime/support/fork_safety.h"

namespace relight {

/// A reference to a callable that takes a range `(begin, end)`.
class RangeTask {
 public:
  template <class Body>
  RangeTask(const Body& body)
      : body_(&body), call_([](const void* erased, int64_t begin, int64_t end) {
          (*static_cast<const Body*>(erased))(begin, end);
        }) {}

  void operator()(int64_t begin, int64_t end) const { call_(body_, begin, end); }

 private:
  const void* body_;
  void (*call_)(const void*, int64_t, int64_t);
};

/// Threads that help a calling thread with its loops.
class ThreadPool {
 public:
  /// `threads` counts the caller. Workers start when they are first needed, and again after a fork.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  /// A pool of this size, or for 0 of `usable_cores`. It is a new one only while the pools of that
  /// size leave enough cores for another, so no number of users crowds the machine.
  static std::shared_ptr<ThreadPool> shared(int threads);

  int threads() const { return threads_; }

  /// While it lives, `parallel_for` on this thread uses the pool.
  class Scope {
   public:
    explicit Scope(ThreadPool* pool);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    ThreadPool* outer_;
  };

  /// While it lives, the scopes on this thread have this pool in place of their own.
  class Override {
   public:
    explicit Override(ThreadPool* pool);
    Override(const Override&) = delete;
    Override& operator=(const Override&) = delete;
    ~Override();

   private:
    ThreadPool* outer_;
    Scope scope_;
  };

 private:
  friend void parallel_for(int64_t count, int64_t grain, RangeTask task);
  class Workers;

  const int threads_;
  const std::unique_ptr<Workers> workers_;
  const ForkRepair repair_;
};

/// Covers `[0, count)` with ranges that start at multiples of `grain`, which is the least amount
/// of work worth a thread. Runs on the calling thread alone where there is no pool in scope, or the
/// pool is busy. An exception in any range is rethrown here.
void parallel_for(int64_t count, int64_t grain, RangeTask task);

}  // namespace relight
