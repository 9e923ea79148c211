#include "interpreter/module/turns.h"

#include <memory>
#include <utility>

#include "runtime/support/error.h"

namespace relight {

void Turns::begin(StateAccess access) {
  const bool writes = access == StateAccess::writes;
  Counts before = asked_;
  while (!asked_.compare_exchange_weak(
      before, {before.reads + (writes ? 0U : 1U), before.writes + (writes ? 1U : 0U)})) {
  }
  wakeup_.wait(
      [&] { return writes_ended_ == before.writes && (!writes || reads_ended_ == before.reads); });
  if (writes) is_being_written_.store(true, std::memory_order_release);
}

void Turns::end(StateAccess access) {
  if (access == StateAccess::writes) is_being_written_.store(false, std::memory_order_release);
  ++(access == StateAccess::writes ? writes_ended_ : reads_ended_);
  wakeup_.notify();
}

void Turns::forget_threads() {
  const StateAccess own = Turn::held(*this);
  is_torn_ = is_torn_ || (is_being_written_ && own != StateAccess::writes);
  asked_ = Counts{reads_ended_, writes_ended_};
  std::construct_at(&wakeup_);
  if (own != StateAccess::none) begin(own);
}

StateAccess Turn::held(const Turns& turns) {
  for (const Turn* turn = innermost; turn != nullptr; turn = turn->outer_) {
    if (&turn->turns_ == &turns) return turn->access_;
  }
  return StateAccess::none;
}

void Turn::take(StateAccess access) {
  check(!turns_.is_torn_,
        "the process was forked while another thread's call was writing this module's state, so "
        "that is half written; load the model again, or use a clone that was made before the fork");
  outer_access_ = held(turns_);
  if (outer_access_ >= access) return;
  // Two readers that both waited to write would wait for each other.
  if (outer_access_ != StateAccess::none) turns_.end(outer_access_);
  turns_.begin(access);
  access_ = access;
  outer_ = std::exchange(innermost, this);
}

void Turn::give_back() {
  innermost = outer_;
  turns_.end(access_);
  if (outer_access_ != StateAccess::none) turns_.begin(outer_access_);
}

}  // namespace relight
