#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <stdexcept>

namespace relight {

/// The end of a call that was cancelled or ran out of time. It is no `Error`, so that nothing which
/// rewords or absorbs a program's failures catches it.
class Interrupted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The host's means to end the calls of one module. Any thread may use it.
class Interrupter {
 public:
  explicit Interrupter(double time_limit) { set_time_limit(time_limit); }

  /// Ends the calls that are under way, and no later one.
  void cancel() { cancellations_.fetch_add(1, std::memory_order_relaxed); }
  /// Limits each call that begins from now on. 0 means no limit.
  void set_time_limit(double seconds);
  double time_limit() const { return time_limit_.load(std::memory_order_relaxed); }
  uint64_t cancellations() const { return cancellations_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> cancellations_ = 0;
  std::atomic<double> time_limit_ = 0;
};

/// Something for a thread to do now and then during its calls. It gives false to end the call.
struct PeriodicCheck {
  bool (*may_go_on)(void* context) = nullptr;
  void* context = nullptr;
};

/// While it lives, the bytecode that this thread runs answers to the interrupter, and to those of
/// the watches around it.
class Watch {
 public:
  explicit Watch(const Interrupter& interrupter);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { innermost = outer_; }

  /// This thread's innermost watch, or null if it has none.
  static Watch* current() { return innermost; }

  /// Applies to the calls that this thread begins from now on.
  static void set_check(PeriodicCheck check) { threads_check = check; }

  /// Throws `Interrupted` if it is time to. It reads a clock only for a limit or a check.
  void poll() const {
    if (interrupter_.cancellations() != cancellations_ || is_elaborate_) [[unlikely]] {
      look_closely();
    }
  }

  /// Polls only now and then, for iterations that may take no longer than reading the clock.
  void tick() {
    if (++ticks_ % ticks_per_poll == 0) poll();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr uint32_t ticks_per_poll = 64;

  void look_closely() const;
  void run_check() const;

  static inline constinit thread_local Watch* innermost = nullptr;
  static inline constinit thread_local PeriodicCheck threads_check;

  const Interrupter& interrupter_;
  Watch* const outer_;
  const uint64_t cancellations_;
  const double time_limit_;
  const Clock::time_point start_;
  const PeriodicCheck check_ = threads_check;
  /// When the check is next due. It is 0 until the first poll.
  mutable std::chrono::milliseconds next_check_{};
  /// Whether there is a clock or an outer watch to consult.
  const bool is_elaborate_;
  uint32_t ticks_ = 0;
};

}  // namespace relight
