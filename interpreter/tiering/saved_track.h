#pragma once

#include <optional>
#include <string>

#include "interpreter/tiering/fork.h"
#include "interpreter/tiering/profile.h"

namespace relight {

/// A track apart from its module. The optimizer always makes the same version of it, with the same
/// guards and kernels.
struct SavedTrack {
  /// Where its unit starts, unless that is the whole method.
  std::optional<uint32_t> resume_index;
  ClassKey key = 0;
  std::string description;
  Profile profile;
  int splits = 0;
  bool has_version = false;
  /// For a track behind a split, that split and the key of the track that has it.
  std::optional<SavedSplit> split;
  ClassKey parent = 0;
};

}  // namespace relight
