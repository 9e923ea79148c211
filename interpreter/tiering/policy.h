#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "interpreter/tiering/builder.h"
#include "interpreter/tiering/learners.h"
#include "interpreter/tiering/saved_track.h"

namespace relight {

/// What the policy knows of the call that it decides for.
struct Caller {
  Account account() const { return is_rehearsing ? Account::none : Account::needs; }

  /// The module's settings, or null if it has none.
  const AttributeSettings* settings = nullptr;
  /// A rehearsal gets code whatever the budget says, and that code stays.
  bool is_rehearsing = false;
  Learners learners{is_rehearsing};
};

/// How a run comes to a unit.
struct Arrival {
  /// The track that the call was in, whose profile a new track starts from, or null.
  std::shared_ptr<Track> origin;
  /// The runs that it counts as.
  int64_t weight = 1;
  /// Sets apart the runs that have left through a side exit, by what they met there.
  ClassKey detour = 0;
};

/// Decides which code each run of one method gets, when more is compiled, and what is freed.
/// docs/deoptimization.md gives the rules. Any thread may call it.
class Policy {
 public:
  Policy(std::string method, Engine& engine);

  /// Gives the version to run, or null for the interpreter. Adds the tracks that are to learn from
  /// the run to the caller's.
  std::shared_ptr<Version> choose(Unit& unit, std::span<const Value> arguments, Caller& caller,
                                  const Arrival& arrival = {});
  /// Whether an interpreted loop with these live values would gain by moving to the unit.
  bool has_code(Unit& unit, std::span<const Value> live, const Caller& caller) const;

  /// Learns from a guard that has failed. Gives a detour if the call is to choose code for the
  /// continuation, and nothing if it is to be interpreted.
  std::optional<ClassKey> note_failure(Version& version, const Transfer& exit,
                                       std::span<const int64_t> symbols, Caller& caller);
  /// Takes up what the version's sampler has proposed, once that has enough evidence.
  void consider(Version& version, Proposal proposal);
  void note_runs(int64_t count) { builder_.note_runs(count); }

  /// Leaves the version's class to the interpreter.
  void abandon(const Version& version, std::string_view reason);
  /// Frees the versions that a change of attributes has left without use.
  void forget_old_settings();
  /// Frees the retired versions that no run is in any more, by a job of the compiler's.
  void request_sweep();

  /// The tracks of the method's classes and of their splits, with every parent before its children.
  std::vector<SavedTrack> save() const;
  /// Adds such a track as if it had been rehearsed, before any call. `packed` is as in an order.
  void restore(Unit& unit, SavedTrack saved, const Backend* packed);

  /// The profile of the class that the method was last interpreted for, if there was one.
  std::optional<Profile> latest_profile() const;
  std::vector<VersionReport> reports() const { return directory_.reports(); }
  /// Grows with each run that may bring a compilation nearer.
  int64_t heating_runs() const { return heats_.additions(); }

 private:
  /// The class or the family that a run belongs to.
  struct Candidate {
    Candidate(Unit& run_unit, std::span<const Value> run_arguments, bool details, ClassKey detour);

    Unit& unit;
    std::span<const Value> arguments;
    Distinctions distinctions;
    ClassKey key;
  };

  Directory::Found find(const Candidate& candidate, const Caller& caller) const;
  int64_t back_off(const Caller& caller) const { return builder_.back_off(caller.account()); }

  std::shared_ptr<Version> choose_without_code(const Candidate& own, std::shared_ptr<Track> track,
                                               Caller& caller, const Arrival& arrival);
  /// Adds the run to its class's heat, and returns whether the class is now worth code. If so, it
  /// gives it a track where there is room.
  bool warm_class(const Candidate& own, std::shared_ptr<Track>& track, const Caller& caller,
                  const Arrival& arrival, bool has_floor);
  /// Orders the track's first version, and returns it if it is there at once.
  std::shared_ptr<Version> first_version(const std::shared_ptr<Track>& track, const Caller& caller,
                                         const Arrival& arrival);
  /// Returns the family's version if this has brought it about.
  std::shared_ptr<Version> warm_family(const Candidate& family, std::shared_ptr<Track> track,
                                       Caller& caller, const Arrival& arrival);
  std::shared_ptr<Track> open_track(const Candidate& candidate, const Arrival& arrival);

  bool splits_off(const Version& version, const Condition& condition);
  bool is_side_exit(Version& version, const Transfer& exit);
  /// Orders a successor, and returns the version that the track has afterwards.
  std::shared_ptr<Version> renewed(std::shared_ptr<Version> due, const Caller& caller);

  bool has_evidence(const Version& version, const Proposal& proposal);
  void open_niche(const Version& parent, Proposal proposal);

  Engine& engine_;
  HeatTable heats_;
  Directory directory_;
  VersionBuilder builder_;
  std::atomic<ClassKey> latest_class_ = 0;
};

}  // namespace relight
