#pragma once

// Only the thread that calls `fork` lives on in the child. So the fork waits for work that must not
// be cut off halfway, and the child then forgets the threads that it lacks.
//
// A fork never waits for a call. That may not end, or may need a lock that the forking thread
// holds, such as Python's.

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

namespace relight {

/// While it lives, a fork on another thread waits, and while one does, a new delay waits for it.
/// Delays nest. Take one before any mutex that the child could need.
class ForkDelay {
 public:
  /// A fork waits for the lengthy ones first, so that those hold up no brief one.
  enum class Length : uint8_t { lengthy, brief };

  explicit ForkDelay(Length length = Length::brief);
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();

 private:
  bool is_outermost_;
};

/// While it lives, each child runs `repair` before `fork` returns there. As a member it comes last,
/// so that it dies before what it repairs.
class ForkRepair {
 public:
  explicit ForkRepair(std::function<void()> repair);
  ForkRepair(const ForkRepair&) = delete;
  ForkRepair& operator=(const ForkRepair&) = delete;
  ~ForkRepair();

  /// The forks that lie between the first process and this one. What a thread took before the
  /// latest has been repaired, and so must not be given back.
  static uint32_t generation() { return forks.load(std::memory_order_relaxed); }

 private:
  friend class ForkHandlers;

  static inline constinit std::atomic<uint32_t> forks = 0;

  const std::function<void()> repair_;
  ForkRepair* older_ = nullptr;
  ForkRepair* newer_ = nullptr;
};

/// Leaves the mutex free in a forked child, and returns whether a thread had held it.
bool reclaim(std::mutex& mutex);

}  // namespace relight
