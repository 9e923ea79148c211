#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace relight {

/// Where threads wait for a condition on sequentially consistent atomics. They spin before they
/// sleep, and nobody takes a lock unless one sleeps.
class Wakeup {
 public:
  template <class Condition>
  void wait(const Condition& is_ready) {
    if (is_ready() || spin_until(is_ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, is_ready);
    --sleepers_;
  }

  /// Call after making the condition true.
  void notify() {
    if (sleepers_ == 0) return;
    // A sleeper holds the lock from its last test until it is asleep.
    {
      const std::lock_guard lock(mutex_);
    }
    changed_.notify_all();
  }

 private:
  /// Bridges the gap between one kernel and the next, which is shorter than a wake-up.
  static constexpr auto spin_time = std::chrono::microseconds(200);
  static constexpr int spins_between_yields = 64;

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  /// Returns false if `is_ready` has not come true within the spin time.
  template <class Condition>
  static bool spin_until(const Condition& is_ready) {
    const auto deadline = std::chrono::steady_clock::now() + spin_time;
    do {
      for (int spin = 0; spin < spins_between_yields; ++spin) {
        if (is_ready()) return true;
        relax();
      }
      // The thread that we wait for may need this very core.
      std::this_thread::yield();
    } while (std::chrono::steady_clock::now() < deadline);
    return false;
  }

  std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace relight
