#include "interpreter/tiering/learners.h"

#include <algorithm>

namespace relight {
namespace {

/// A long loop can pass through any number of tracks. The call's first stays, with the latest ones.
constexpr size_t most_learners = 4;

}  // namespace

bool Learners::add(const std::shared_ptr<Track>& track) {
  auto learner = std::ranges::find(learners_, track, &Learner::track);
  if (learner == learners_.end()) {
    if (learners_.size() == most_learners) {
      learners_[1].lock = {};
      learners_.erase(learners_.begin() + 1);
    }
    learner = learners_.insert(learners_.end(), Learner{track, {track->mutex, std::defer_lock}});
  }
  return acquire(*learner);
}

bool Learners::acquire(Learner& learner) const {
  if (learner.lock.owns_lock()) return true;
  if (!learner.lock.try_lock()) return false;
  // Other calls must not turn a rehearsed track's assumptions against the calls that were
  // rehearsed.
  learner.track->profile.follows_latest = is_rehearsal_ || !learner.track->is_rehearsed;
  return true;
}

std::span<Profile* const> Learners::begin_run() {
  profiles_.clear();
  for (Learner& learner : learners_) {
    if (acquire(learner)) profiles_.push_back(&learner.track->profile);
  }
  return {profiles_.data(), profiles_.size()};
}

void Learners::end_run() {
  for (auto& [track, lock] : learners_) {
    if (lock.owns_lock()) lock.unlock();
  }
}

}  // namespace relight
