// A *stretch* is a run of optimized bytecode that never waits for the GPU, and whose only effects
// are writes to tensors. A whole call often is one.
//
// The second time that it meets a situation, its launches and its outcome are recorded. From then
// on, that situation stands for all its guards, and none of its instructions run.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "interpreter/gpu/situation.h"
#include "interpreter/options.h"

namespace relight {

class GpuCall;

/// Many threads may use one.
class Stretch {
 public:
  /// A recording that is under way. Destroying it gives that up.
  struct Take;
  struct Discard {
    void operator()(Take* take) const;
  };
  using TakePtr = std::unique_ptr<Take, Discard>;

  explicit Stretch(StretchSurvey survey) : survey_(std::move(survey)) {}

  bool writes() const { return survey_.writes; }

  /// Returns whether a recording has done the stretch's work. Otherwise it may begin a take.
  bool replay(FrameState& frame, GpuCall& gpu, CallStats& stats, TakePtr& take);
  /// Ends a take, once the stretch's instructions have run.
  void keep(TakePtr take, const FrameState& frame, const CallStats& stats);

 private:
  struct Plan;
  struct Entry {
    /// Is null if the stretch cannot be recorded in this situation.
    std::shared_ptr<Plan> plan;
    uint64_t last_use;
  };
  struct KeyHash {
    size_t operator()(const Situation::Key& key) const;
  };

  /// Gives the plan, or else sets `should_record`.
  std::shared_ptr<Plan> find(const Situation::Key& key, bool& should_record);
  bool make_room();
  void play(Plan& plan, const Situation& situation, FrameState& frame, GpuCall& gpu) const;

  const StretchSurvey survey_;
  std::mutex mutex_;
  std::unordered_map<Situation::Key, Entry, KeyHash> entries_;
  /// The hashes of the keys that have come once, each in the place that it selects.
  std::vector<size_t> sightings_;
  uint64_t arrivals_ = 0;
};

}  // namespace relight
