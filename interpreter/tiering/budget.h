#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace relight {

/// Holds some compilations to their share of the time. Each is a debt that passing time pays
/// off. The budget forbids none: the more are unpaid, the hotter code must be to get the next. So
/// traffic that never repeats stops being compiled, while a class that takes over still is.
///
/// Blocking compilation is meant to be repeatable, so there runs and compilations count as taking
/// fixed times, and no clock is read.
class CompileBudget {
 public:
  /// A `share` of 1 holds nothing back.
  CompileBudget(double share, bool is_repeatable) : share_(share), is_repeatable_(is_repeatable) {}

  /// The heat that a compilation needs at present, beyond its usual threshold.
  int64_t back_off() const;

  void note_runs(int64_t count) { runs_.fetch_add(count, std::memory_order_relaxed); }
  /// A compilation counts as unpaid from when it is asked for. They end one at a time.
  void begin_compilation() { ++pending_; }
  void end_compilation(std::chrono::duration<double> time);
  /// Ends a compilation whose class has gone out of use before its turn came. That shows traffic
  /// which does not repeat as well as a wasted compilation does, so it counts like the one before.
  void forfeit_compilation() { end_compilation(latest_time_); }

 private:
  double now() const;
  /// The part of the debt as of `since_` that is left at this time.
  double unpaid_part(double time) const;

  const double share_;
  const bool is_repeatable_;
  std::atomic<int64_t> runs_ = 0;
  std::atomic<int> pending_ = 0;
  std::chrono::duration<double> latest_time_ = {};
  /// When the latest compilation ended, how many were unpaid then, and the seconds that they take
  /// to pay off.
  std::atomic<double> since_ = 0;
  std::atomic<double> unpaid_ = 0;
  std::atomic<double> seconds_to_pay_ = 0;
};

}  // namespace relight
