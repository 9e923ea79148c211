// How the policy follows traffic that has narrowed or moved, and fails no guard.

#include <algorithm>

#include "interpreter/tiering/policy.h"

namespace relight {
namespace {

constexpr int64_t runs_to_open_niche = 24;
constexpr int deepest_niche = 6;

/// Runs that take a side exit are not sampled, and the others alone would seem too steady.
bool has_side_exits(const Version& version) {
  return std::ranges::any_of(version.exits, [](Version::ExitState state) {
    return state == Version::ExitState::side_exit;
  });
}

}  // namespace

void Policy::consider(Version& version, Proposal proposal) {
  Track& track = *version.track;
  const bool narrows_in_place =
      !proposal.niche && proposal.ground == Proposal::Ground::steady_values;
  const bool is_possible =
      track.state == Track::State::open &&
      (proposal.niche ? !directory_.contains(proposal.niche->key()) && track.depth < deepest_niche
                      : !track.is_rehearsed && (!narrows_in_place || !has_side_exits(version)));
  if (is_possible && !has_evidence(version, proposal)) return;
  version.sampler.rest(version.runs);
  if (!is_possible) return;
  if (proposal.niche) return open_niche(version, std::move(proposal));

  const std::string_view reason =
      narrows_in_place ? "sizes inside it had stopped varying" : "sizes inside it had moved far";
  builder_.request(version.track, reason, Account::refinements, [&] {
    if (version.is_retired) return false;
    if (narrows_in_place) ++track.narrowings;
    track.profile.record_symbols(version.graph->speculation(), proposal.symbols, proposal.pinned);
    return true;
  });
}

bool Policy::has_evidence(const Version& version, const Proposal& proposal) {
  const Track& track = *version.track;
  const int64_t back_off = builder_.back_off(Account::refinements);
  if (!proposal.niche && proposal.ground == Proposal::Ground::steady_values)
    return proposal.runs >= track.runs_to_narrow() + back_off;
  const ClassKey key = proposal.niche ? proposal.niche->key() : with_feature(version.key(), 0);
  return heats_.add(key, proposal.runs) >= runs_to_open_niche + back_off;
}

// The niche's profile is the wider one with the sampled symbols, so that no call is interpreted.
void Policy::open_niche(const Version& parent, Proposal proposal) {
  Track& wider = *parent.track;
  const auto track = std::make_shared<Track>(wider, *proposal.niche);
  const bool has_own_settings = proposal.niche->settings_id() != 0;
  track->settings_id = has_own_settings ? proposal.niche->settings_id() : wider.settings_id;
  track->settings = has_own_settings ? proposal.settings : wider.settings;
  {
    const std::unique_lock lock(wider.mutex, std::try_to_lock);
    if (!lock.owns_lock()) return;
    track->profile = wider.profile;
  }
  track->profile.follows_latest = true;
  track->profile.record_symbols(parent.graph->speculation(), proposal.symbols, proposal.pinned);
  if (!directory_.add_fork(wider, std::move(*proposal.niche), track)) return;
  builder_.request_first(track,
                         proposal.ground == Proposal::Ground::steady_values
                             ? "these values had come to dominate"
                             : "these sizes were far from those of the wider version",
                         Account::refinements);
}

}  // namespace relight
