#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "interpreter/tiering/budget.h"
#include "interpreter/tiering/directory.h"
#include "interpreter/tiering/engine.h"

namespace relight {

/// What a compilation is charged to.
enum class Account : uint8_t {
  /// Code for runs that would otherwise be interpreted.
  needs,
  /// Better code for runs that have some. Its own budget keeps it from delaying what is needed.
  refinements,
  /// A host has asked for the code.
  none,
};

/// Builds the versions of one method and frees them, in jobs of the engine's queue, and keeps the
/// account of the time that takes.
class VersionBuilder {
 public:
  VersionBuilder(std::string method, Engine& engine, Directory& directory, HeatTable& heats);

  /// The heat that a compilation needs at present, beyond its usual threshold.
  int64_t back_off(Account account) const;
  void note_runs(int64_t count);

  /// Orders a version from the track's profile, unless one is under way or the profile is in use.
  /// `prepare` runs first, may change the profile, and returns whether to go on.
  void request(const std::shared_ptr<Track>& track, std::string_view reason, Account account,
               const std::function<bool()>& prepare);
  /// Orders the first version of a track, unless another thread's order has been served meanwhile.
  void request_first(const std::shared_ptr<Track>& track, std::string_view reason, Account account);

  /// Builds the version of a track that a pack has saved, on this thread. `packed` is as in an
  /// order.
  void rebuild(const std::shared_ptr<Track>& track, const Backend* packed);

  /// Has the retired versions freed that no run is in any more.
  void request_sweep();

 private:
  /// Whether the class that a first version was ordered for has gone out of use since.
  bool has_lapsed(const Track& track) const;
  VersionReport first_report(const Track& track, std::string_view reason) const;
  /// Makes the version, and lets runs find it.
  void publish(Order order);
  void build(Order order, CompileBudget* budget);
  void sweep();
  void dispatch(CompileQueue::Job job);

  const std::string method_;
  Engine& engine_;
  Directory& directory_;
  HeatTable& heats_;
  CompileBudget needs_;
  CompileBudget refinements_;
  /// Only jobs of the queue use this count, so it needs no lock.
  int version_count_ = 0;
};

}  // namespace relight
