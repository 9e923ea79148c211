// What the policy learns from a failed guard.

#include <algorithm>

#include "interpreter/tiering/blame.h"
#include "interpreter/tiering/policy.h"

namespace relight {
namespace {

/// One stray call is cheaper to interpret than to compile for.
constexpr int64_t failures_to_renew = 2;
/// Where more conditions than this turn out both ways, it is cheaper to assume none of them.
constexpr int most_splits = 4;
/// Calls that had been chosen before a split was made can still break its condition.
constexpr int64_t stragglers_of_a_split = 64;

/// Proofs bound a size far above its typical value. A new typical value mends that, without blame.
bool has_outgrown_bounds(const Transfer& exit, std::span<const int64_t> symbols) {
  const auto* matches = exit.node->check<Matches>();
  return matches != nullptr && exit.refused.is_tensor() &&
         std::ranges::any_of(matches->binds, [&](const Symbol* symbol) {
           return symbols[symbol->index] > symbol->bounds.max;
         });
}

}  // namespace

std::optional<ClassKey> Policy::note_failure(Version& version, const Transfer& exit,
                                             std::span<const int64_t> symbols, Caller& caller) {
  note_runs(1);
  Track& track = *version.track;
  const Speculation& speculation = version.graph->speculation();
  const Condition* condition = exit.node->check<Condition>();
  if (is_side_exit(version, exit)) {
    return with_feature(classify({&exit.refused, 1}, {}), exit.node->site);
  }
  if (track.state == Track::State::closed_for_good) return std::nullopt;
  if (condition != nullptr && speculation.caution.splits_calls &&
      speculation.is_about_arguments(*condition) && splits_off(version, *condition)) {
    return std::nullopt;
  }

  // A failure that the profile does not see would be blamed on a guess that had no chance.
  if (!caller.learners.add(version.track)) return std::nullopt;
  if (has_outgrown_bounds(exit, symbols)) {
    track.profile.follows_latest = true;
  } else {
    version.exits[exit.exit] = Version::ExitState::failed;
  }
  if (exit.node->check<Unchanged>() != nullptr) {
    // The attribute stays variable from now on, so this happens once, and is no one's failure.
    track.is_outdated = true;
    version.is_due = true;
  }
  track.profile.record_symbols(speculation, symbols);
  if (condition != nullptr) blame_condition(version, *condition, symbols);
  if (heats_.add(version.key()) >= failures_to_renew + back_off(caller)) version.is_due = true;
  return std::nullopt;
}

bool Policy::splits_off(const Version& version, const Condition& condition) {
  if (!engine_.may_compile) return true;
  const Track& parent = *version.track;
  Fork fork = Fork::split(parent.key, *version.graph, condition);
  // If this keeps happening, the program changes its arguments before it looks at them.
  if (directory_.contains(fork.key()))
    return heats_.add(with_feature(fork.key(), 0)) <= stragglers_of_a_split;
  if (*parent.splits >= most_splits) return false;
  auto child = std::make_shared<Track>(parent, fork);
  child->profile.caution.splits_calls = ++*parent.splits < most_splits;
  if (!child->profile.caution.splits_calls)
    child->profile.caution.scrutiny = Caution::Scrutiny::all_conditions;
  directory_.add_fork(parent, std::move(fork), std::move(child));
  return true;
}

bool Policy::is_side_exit(Version& version, const Transfer& exit) {
  const SymLayout* expected = exit.node->check<Matches>() ? exit.node->output()->layout() : nullptr;
  if (expected == nullptr || !exit.refused.is_tensor()) return false;
  const Layout& met = exit.refused.as_tensor().layout();
  if (met.dtype == expected->dtype && met.rank() == expected->rank()) return false;

  Track& track = *version.track;
  std::atomic<Version::ExitState>& state = version.exits[exit.exit];
  if (state != Version::ExitState::side_exit) {
    const std::unique_lock lock(track.mutex, std::try_to_lock);
    if (!lock.owns_lock() || !track.profile.has_rival_kinds(exit.node->site)) return false;
    state = Version::ExitState::side_exit;
  }
  if (++version.side_exits < track.runs_to_narrow() || track.is_rehearsed) return true;

  // If nearly every run leaves here, the rival has become the usual kind, and is compiled for.
  const int64_t runs = version.runs - version.runs_at_mark.exchange(version.runs);
  if (version.side_exits.exchange(0) < runs - runs / 8) return true;
  const std::unique_lock lock(track.mutex, std::try_to_lock);
  if (!lock.owns_lock()) return true;
  ++track.narrowings;
  track.profile.record(exit.node->site, exit.refused);
  track.profile.forget_rival_kinds();
  return false;
}

std::shared_ptr<Version> Policy::renewed(std::shared_ptr<Version> due, const Caller& caller) {
  const std::shared_ptr<Track> track = due->track;
  builder_.request(track, "guards of its predecessor failed", caller.account(), [&] {
    // Another thread's request may have been served meanwhile.
    if (due->is_retired) return false;
    // Values that have left one guess are likely to break the conditions on them next.
    Caution& caution = track->profile.caution;
    caution.scrutiny = std::max(caution.scrutiny, Caution::Scrutiny::single_symbols);
    if (!blame_unchanged_guesses(*due)) track->state = Track::State::closed_for_good;
    // A blocking compilation can then free it at once.
    due = nullptr;
    return track->state != Track::State::closed_for_good;
  });
  std::shared_ptr<Version> version = directory_.find(track->key).version;
  if (version != nullptr && track->state == Track::State::closed_for_good) version->is_due = false;
  return version;
}

}  // namespace relight
