#include "interpreter/tiering/budget.h"

#include <algorithm>
#include <cmath>

namespace relight {
namespace {

/// Ordinary traffic needs a few versions at once, such as one for prompts and one for tokens.
constexpr double compilations_on_credit = 6;
constexpr double heat_per_unpaid_compilation = 4;
/// What a run and a compilation count as where no clock is read.
constexpr double seconds_per_run = 40e-6;
constexpr double seconds_per_compilation = 20e-3;

}  // namespace

double CompileBudget::now() const {
  if (is_repeatable_) return static_cast<double>(runs_.load()) * seconds_per_run;
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double CompileBudget::unpaid_part(double time) const {
  const double seconds = seconds_to_pay_;
  return seconds > 0 ? std::clamp(1 - (time - since_) / seconds, 0.0, 1.0) : 0;
}

int64_t CompileBudget::back_off() const {
  if (share_ >= 1) return 0;
  const double unpaid = std::round(unpaid_ * unpaid_part(now())) + pending_;
  return std::llround(std::max(unpaid - compilations_on_credit, 0.0) * heat_per_unpaid_compilation);
}

void CompileBudget::end_compilation(std::chrono::duration<double> time) {
  const double end = now();
  const double left = unpaid_part(end);
  const double seconds = is_repeatable_ ? seconds_per_compilation : time.count();
  unpaid_ = unpaid_ * left + 1;
  seconds_to_pay_ = seconds_to_pay_ * left + seconds / share_;
  since_ = end;
  latest_time_ = time;
  --pending_;
}

}  // namespace relight
