#include "interpreter/interruption.h"

#include <ctime>
#include <utility>

#include <fmt/core.h>

#include "runtime/support/error.h"

namespace relight {

void Interrupter::set_time_limit(double seconds) {
  check(seconds >= 0, "a time limit must be 0 or more seconds, but is {}", seconds);
  time_limit_.store(seconds, std::memory_order_relaxed);
}

Watch::Watch(const Interrupter& interrupter)
    : interrupter_(interrupter),
      outer_(std::exchange(innermost, this)),
      cancellations_(interrupter.cancellations()),
      time_limit_(interrupter.time_limit()),
      start_(time_limit_ > 0 ? Clock::now() : Clock::time_point()),
      is_elaborate_(time_limit_ > 0 || outer_ != nullptr || check_.may_go_on != nullptr) {}

void Watch::look_closely() const {
  if (interrupter_.cancellations() != cancellations_) throw Interrupted("the call was cancelled");
  if (time_limit_ > 0 && Clock::now() - start_ > std::chrono::duration<double>(time_limit_)) {
    throw Interrupted(fmt::format("the call passed its time limit of {} seconds", time_limit_));
  }
  if (check_.may_go_on != nullptr) run_check();
  if (outer_ != nullptr) outer_->poll();
}

void Watch::run_check() const {
  constexpr std::chrono::milliseconds period(100);
  // This clock is several times cheaper than the precise one, and is read before each operator.
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const auto now =
      std::chrono::seconds(time.tv_sec) + std::chrono::milliseconds(time.tv_nsec / 1'000'000);
  if (now < next_check_) return;
  const bool has_just_begun = next_check_.count() == 0;
  next_check_ = now + period;
  if (!has_just_begun && !check_.may_go_on(check_.context))
    throw Interrupted("the host has ended the call");
}

}  // namespace relight
