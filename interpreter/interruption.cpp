#include "interpreter/interruption.h"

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
      is_elaborate_(time_limit_ > 0 || outer_ != nullptr) {}

void Watch::look_closely() const {
  if (interrupter_.cancellations() != cancellations_) throw Interrupted("the call was cancelled");
  if (time_limit_ > 0 && Clock::now() - start_ > std::chrono::duration<double>(time_limit_)) {
    throw Interrupted(fmt::format("the call passed its time limit of {} seconds", time_limit_));
  }
  if (outer_ != nullptr) outer_->poll();
}

}  // namespace relight
