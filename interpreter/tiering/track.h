#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "interpreter/tiering/fork.h"
#include "interpreter/tiering/profile.h"
#include "interpreter/tiering/unit.h"
#include "runtime/support/fork_safety.h"

namespace relight {

/// One class of a unit's runs, and what is known of them. It has at most one version at a time.
struct Track {
  enum class State : uint8_t { open, compiling, closed_for_good };

  Track(Unit& track_unit, ClassKey track_key, std::string text)
      : unit(track_unit), key(track_key), description(std::move(text)) {}
  /// The track that one of the parent's forks leads to.
  Track(const Track& parent, const Fork& fork)
      : unit(parent.unit),
        key(fork.key()),
        description(parent.description + "; " + fork.describe(*unit.graph)),
        depth(parent.depth + 1),
        is_family(parent.is_family),
        is_niche(!fork.is_split()),
        splits(parent.splits) {}

  /// For how many runs a guess must have been too wide before it is narrowed. If that proves wrong,
  /// it costs two compilations, so each attempt waits four times as long as the one before.
  int64_t runs_to_narrow() const { return int64_t{256} << 2 * std::min(narrowings.load(), 16); }

  Unit& unit;
  const ClassKey key;
  /// Says for people which calls belong to it.
  const std::string description;
  /// How many forks lie between the class of its arguments and this track.
  int depth = 0;
  /// A family's track has the runs whose own classes have no code, and a niche's is behind that
  /// fork.
  bool is_family = false;
  bool is_niche = false;
  /// How often its class has been split. All tracks behind the class's forks share the count.
  std::shared_ptr<std::atomic<int>> splits = std::make_shared<std::atomic<int>>();
  /// If this is not 0, all its calls have these settings, and its versions fold them.
  int64_t settings_id = 0;
  std::weak_ptr<const AttributeSettings> settings;

  /// Guards the profile. A call that finds it taken goes without recording, and never waits.
  std::mutex mutex;
  Profile profile;

  std::atomic<State> state = State::open;
  /// The runs that have asked for its code while it had none, and those of them that it recorded.
  std::atomic<int64_t> unserved_runs = 0;
  std::atomic<int64_t> profiled_runs = 0;
  /// When it was last asked for in vain, by the count of the method's runs that have added heat.
  std::atomic<int64_t> latest_demand = 0;
  std::atomic<int> narrowings = 0;
  /// A rehearsal has promised its code to a host, so the budget never frees that.
  std::atomic<bool> is_rehearsed = false;
  /// Whether its latest version assumed that an attribute was never written, which is no longer so.
  std::atomic<bool> is_outdated = false;

  /// A call that stayed in the parent process may have left the profile half written.
  const ForkRepair repair{[this] {
    if (!reclaim(mutex)) return;
    const Caution::Scrutiny scrutiny = profile.caution.scrutiny;
    const bool splits_calls = profile.caution.splits_calls;
    std::construct_at(&profile)->caution = { scrutiny, splits_calls };
    profiled_runs = 0;
  }};
};

}  // namespace relight
