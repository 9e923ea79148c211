// Which code the policy gives a run, and when a class or a family gets its first version.

#include "interpreter/tiering/policy.h"

namespace relight {
namespace {

/// Profiling a class interprets calls that its family's code could have run.
constexpr int64_t runs_to_leave_family = 8;
constexpr int64_t runs_to_open_family = 24;
/// A family's code must suit many classes, so it is made from more calls than theirs.
constexpr int64_t runs_to_profile_family = 16;

/// A continuation has profile nodes for live values that the baseline has none for. Of those, an
/// integer is likely to follow a loop's counter, so one value of it would be a poor guess.
void record_arguments(Profile& profile, const Graph& graph, std::span<const Value> arguments) {
  for (size_t index = 0; const Var* parameter : graph.body()->parameters()) {
    for (const Use& use : parameter->uses()) {
      if (use.node->is(NodeKind::profile) && !arguments[index].is(Value::Tag::integer))
        profile.record(use.node->site, arguments[index]);
    }
    ++index;
  }
}

}  // namespace

Policy::Policy(std::string method, Engine& engine)
    : engine_(engine),
      directory_(engine.options.most_versions),
      builder_(std::move(method), engine, directory_, heats_) {}

Policy::Candidate::Candidate(Unit& run_unit, std::span<const Value> run_arguments, bool details,
                             ClassKey detour)
    : unit(run_unit),
      arguments(run_arguments),
      distinctions{.details = details,
                   .containers = unit.resume_point == nullptr,
                   .ignored = details ? 0 : unit.optional_parameters},
      key(classify(arguments, distinctions)) {
  if (unit.resume_point != nullptr)
    key = with_feature(with_feature(key, unit.resume_point->get<Resume>().index + 1), detour);
}

Directory::Found Policy::find(const Candidate& candidate, const Caller& caller) const {
  // A real-time host has warmed the memory for the code that it rehearsed, and for no other.
  using Niches = Directory::Niches;
  const Niches niches = caller.is_rehearsing  ? Niches::none
                        : engine_.may_compile ? Niches::all
                                              : Niches::unless_rehearsed;
  return directory_.find(candidate.key, candidate.arguments, caller.settings, niches);
}

std::shared_ptr<Version> Policy::choose(Unit& unit, std::span<const Value> arguments,
                                        Caller& caller, const Arrival& arrival) {
  const Candidate own(unit, arguments, true, arrival.detour);
  auto [version, track] = find(own, caller);
  if (version == nullptr) return choose_without_code(own, std::move(track), caller, arrival);
  if (caller.is_rehearsing) version->track->is_rehearsed = true;
  return version->is_due ? renewed(std::move(version), caller) : std::move(version);
}

bool Policy::has_code(Unit& unit, std::span<const Value> live, const Caller& caller) const {
  const auto [version, track] = find({unit, live, true, 0}, caller);
  return version != nullptr && (!version->is_due || version->track->state == Track::State::open);
}

std::shared_ptr<Version> Policy::choose_without_code(const Candidate& own,
                                                     std::shared_ptr<Track> track, Caller& caller,
                                                     const Arrival& arrival) {
  note_runs(1);
  const Candidate family(own.unit, own.arguments, false, arrival.detour);
  auto [floor, family_track] = caller.is_rehearsing ? Directory::Found() : find(family, caller);
  if (floor != nullptr && floor->is_due) floor = renewed(std::move(floor), caller);

  const bool has_floor = floor != nullptr;
  const bool may_order =
      engine_.may_compile && (track == nullptr || track->state == Track::State::open);
  const bool is_wanted = may_order && warm_class(own, track, caller, arrival, has_floor);
  if (track != nullptr) {
    ++track->unserved_runs;
    track->latest_demand = heats_.additions();
  }
  if (is_wanted && track != nullptr) {
    if (track->profiled_runs < engine_.options.hot_after) {
      // Only the interpreter can profile the class, so the family's code must wait.
      floor = nullptr;
    } else if (std::shared_ptr<Version> version = first_version(track, caller, arrival)) {
      return version;
    }
  }
  const bool is_ordered = track != nullptr && track->state == Track::State::compiling;
  if (may_order && !has_floor && !is_ordered && !caller.is_rehearsing)
    floor = warm_family(family, std::move(family_track), caller, arrival);

  if (floor == nullptr && track != nullptr && track->state != Track::State::closed_for_good) {
    if (own.unit.resume_point == nullptr) latest_class_ = track->key;
    if (caller.learners.add(track)) track->profiled_runs += arrival.weight;
  }
  return std::move(floor);
}

std::shared_ptr<Version> Policy::first_version(const std::shared_ptr<Track>& track,
                                               const Caller& caller, const Arrival& arrival) {
  if (caller.is_rehearsing) track->is_rehearsed = true;
  builder_.request_first(track, arrival.weight > 1 ? "a loop was hot" : "its class was hot",
                         caller.account());
  return directory_.find(track->key).version;
}

bool Policy::warm_class(const Candidate& own, std::shared_ptr<Track>& track, const Caller& caller,
                        const Arrival& arrival, bool has_floor) {
  const int64_t heat = heats_.add(track != nullptr ? track->key : own.key, arrival.weight);
  const bool is_wanted = heat > back_off(caller) + (has_floor ? runs_to_leave_family : 0) ||
                         (track != nullptr && track->is_outdated);
  if (track == nullptr && is_wanted && (caller.is_rehearsing || directory_.has_room(heat, heats_)))
    track = open_track(own, arrival);
  return is_wanted;
}

// Where classes come and go too quickly for code of their own, their family gets generic code.
std::shared_ptr<Version> Policy::warm_family(const Candidate& family, std::shared_ptr<Track> track,
                                             Caller& caller, const Arrival& arrival) {
  if (track != nullptr && track->state != Track::State::open) return nullptr;
  const int64_t heat = heats_.add(family.key);
  const bool is_wanted =
      heat - runs_to_open_family - back_off(caller) > engine_.options.hot_after ||
      (track != nullptr && track->is_outdated);
  if (track == nullptr) {
    if (!is_wanted || !directory_.has_room(heat, heats_)) return nullptr;
    track = open_track(family, arrival);
  }
  if (is_wanted && track->profiled_runs >= runs_to_profile_family) {
    builder_.request_first(track, "its family was hot, in classes that were not", Account::needs);
    return directory_.find(track->key).version;
  }
  ++track->unserved_runs;
  if (caller.learners.add(track)) ++track->profiled_runs;
  return nullptr;
}

std::shared_ptr<Track> Policy::open_track(const Candidate& candidate, const Arrival& arrival) {
  const auto& [unit, arguments, distinctions, key] = candidate;
  auto track =
      std::make_shared<Track>(unit, key, describe_class(*unit.graph, arguments, distinctions));
  if (arrival.origin != nullptr) {
    if (const std::unique_lock lock(arrival.origin->mutex, std::try_to_lock); lock.owns_lock()) {
      track->profile = arrival.origin->profile;
      // A hot loop has been profiled by its own iterations.
      if (arrival.weight > 1) track->profiled_runs = engine_.options.hot_after;
    }
    track->profile.forget_rival_kinds();
    record_arguments(track->profile, *unit.graph, arguments);
  }
  track->profile.caution.splits_calls = distinctions.details;
  track->is_family = !distinctions.details;
  if (track->is_family) track->profile.caution.scrutiny = Caution::Scrutiny::all_conditions;
  return directory_.add(std::move(track), heats_);
}

void Policy::abandon(const Version& version, std::string_view reason) {
  version.track->state = Track::State::closed_for_good;
  directory_.retire(version, reason);
  engine_.compiler.note_failure(std::string(reason));
  request_sweep();
}

void Policy::forget_old_settings() {
  // Code that cannot be replaced may still serve the calls that do not reach its stale guard.
  if (directory_.retire_stale(engine_.may_compile)) builder_.request_sweep();
}

void Policy::request_sweep() {
  if (engine_.may_compile) builder_.request_sweep();
}

std::optional<Profile> Policy::latest_profile() const {
  const auto [version, own_track] = directory_.find(latest_class_);
  Track* track = version != nullptr ? version->track.get() : own_track.get();
  if (track == nullptr) return std::nullopt;
  const std::lock_guard lock(track->mutex);
  return track->profile;
}

}  // namespace relight
