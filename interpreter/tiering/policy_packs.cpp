// How the policy hands the outcome of rehearsals to a pack, and takes it up again.

#include "interpreter/tiering/policy.h"

namespace relight {

std::vector<SavedTrack> Policy::save() const {
  std::vector<SavedTrack> all;
  directory_.visit_classes([&](Track& track, bool has_version, const Fork* split, ClassKey parent) {
    const std::lock_guard lock(track.mutex);
    SavedTrack& saved = all.emplace_back(SavedTrack{.key = track.key,
                                                    .description = track.description,
                                                    .profile = track.profile,
                                                    .splits = *track.splits,
                                                    .has_version = has_version,
                                                    .parent = parent});
    if (const Node* start = track.unit.resume_point)
      saved.resume_index = start->get<Resume>().index;
    if (split != nullptr) saved.split = split->save();
  });
  return all;
}

void Policy::restore(Unit& unit, SavedTrack saved, const Backend* packed) {
  std::shared_ptr<Track> track;
  if (saved.split) {
    const Directory::Found found = directory_.find(saved.parent);
    const Track& parent = found.version != nullptr ? *found.version->track : *found.track;
    Fork split = Fork::restore(saved.key, *saved.split);
    track = std::make_shared<Track>(parent, split);
    directory_.add_fork(parent, std::move(split), track);
  } else {
    track = directory_.add(std::make_shared<Track>(unit, saved.key, saved.description), heats_);
  }
  track->profile = std::move(saved.profile);
  *track->splits = saved.splits;
  track->is_rehearsed = true;
  if (!saved.has_version) return;
  track->profiled_runs = engine_.options.hot_after;
  builder_.rebuild(track, packed);
}

}  // namespace relight
