#pragma once

#include <memory>
#include <mutex>
#include <span>

#include <boost/container/small_vector.hpp>

#include "interpreter/tiering/track.h"

namespace relight {

/// The tracks whose profiles record what one call interprets. A track that has begun to learn from
/// a call goes on to its end, through whatever continuations that takes.
class Learners {
 public:
  explicit Learners(bool is_rehearsal) : is_rehearsal_(is_rehearsal) {}

  /// Returns whether it has the track's profile to itself until the end of the next run.
  bool add(const std::shared_ptr<Track>& track);
  /// Forgets the tracks, once the rest of the call is of another class than theirs.
  void clear() { learners_.clear(); }
  /// The track that was added last, or null if there are none.
  std::shared_ptr<Track> latest() const {
    return learners_.empty() ? nullptr : learners_.back().track;
  }

  /// The profiles that no other thread is using. They are this call's until `end_run`.
  std::span<Profile* const> begin_run();
  void end_run();

 private:
  struct Learner {
    std::shared_ptr<Track> track;
    std::unique_lock<std::mutex> lock;
  };

  bool acquire(Learner& learner) const;

  const bool is_rehearsal_;
  boost::container::small_vector<Learner, 2> learners_;
  boost::container::small_vector<Profile*, 2> profiles_;
};

}  // namespace relight
