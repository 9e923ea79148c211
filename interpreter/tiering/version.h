#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "interpreter/events.h"
#include "interpreter/tiering/sampler.h"
#include "interpreter/tiering/track.h"

namespace relight {

class StandIns;
struct Engine;

/// All that a compilation needs, taken from a track at one moment, so that it races with no call.
struct Order {
  std::shared_ptr<Track> track;
  Profile profile;
  /// The settings to fold, or null.
  std::shared_ptr<const AttributeSettings> settings;
  /// The version's report, which lacks only what the compilation and the runs add.
  VersionReport report;
  /// The back end of a pack, or null. A pack's code was made without the options that change code.
  const Backend* packed = nullptr;
};

/// Optimized code for one track. Each run holds it, so it may be replaced at any time.
struct Version {
  enum class ExitState : uint8_t {
    untaken,
    failed,
    /// Tensors of a rival kind leave here, for a version of the continuation. That is no failure.
    side_exit,
  };

  /// Compiles on the calling thread, which is running a job of the engine's queue.
  Version(Order order, Engine& engine);

  CodeId id() const { return {track->unit.resume_point, report.number}; }
  /// The key under which the version's failures add up.
  ClassKey key() const { return with_feature(track->key, report.number); }
  /// Whether a constant that it has folded has been written since.
  bool is_outdated() const;

  const std::shared_ptr<Track> track;
  const int64_t profile_revision;
  VersionReport report;
  const std::shared_ptr<const Graph> graph;
  const Bytecode code;
  /// The memory that it holds: the constants that other versions may share, and an estimate of the
  /// rest.
  std::vector<const Storage*> shared_constants;
  size_t own_bytes = 0;

  Sampler sampler;
  std::vector<std::atomic<ExitState>> exits;
  std::atomic<int64_t> runs = 0;
  /// The side exits that were taken since it had made `runs_at_mark` runs.
  std::atomic<int64_t> side_exits = 0;
  std::atomic<int64_t> runs_at_mark = 0;
  /// Whether it has failed too often, and so serves only until it has a successor.
  std::atomic<bool> is_due = false;
  /// No new run will enter it, and it is freed once the last has left.
  std::atomic<bool> is_retired = false;
  /// Whether a run has stayed within the memory limit, if there is one.
  std::atomic<bool> has_fitted = false;

 private:
  Version(Order& order, Engine& engine, Event::Clock::time_point start, const StandIns& stand_ins);
};

/// A copy of a unit's graph in which each site has what the profile says of it.
std::unique_ptr<Graph> with_guesses(const Graph& graph, const Profile& profile);

}  // namespace relight
