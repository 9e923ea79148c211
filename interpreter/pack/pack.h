#pragma once

// What `relight compile` saves, so that a model's first call is optimized without LLVM.
//
// A pack has no weights and no bytecode. It has the profile of each version, from which loading has
// the optimizer make that version again, and the machine code that the version will ask for. That
// code is found by its kernel's text, so a version can never get the wrong code.

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "compiler/cache/code_image.h"
#include "compiler/target/target.h"
#include "interpreter/tiering/saved_track.h"

namespace relight {

struct SavedMethod {
  /// That of its `Function`, without which the profiles would mean nothing.
  uint64_t fingerprint = 0;
  /// Every parent comes before its children.
  std::vector<SavedTrack> tracks;
};

struct Pack {
  /// What the optimizer is to schedule for.
  Target schedules() const;

  /// The identity of the model's program.
  std::string model;
  /// One of the `named_targets`, which says what features the processor needs.
  std::string target;
  int threads = 1;
  /// The model's constants that had been written, as `ModelParts` numbers them.
  std::vector<uint64_t> variables;
  std::map<std::string, SavedMethod> methods;
  CodeImage image;
};

/// The contents of a pack's file, which only this build of relight reads.
std::string encode_pack(const Pack& pack);

/// Fails with the file's name if it is damaged, or was made by another build.
Pack read_pack(const std::filesystem::path& path);

}  // namespace relight
