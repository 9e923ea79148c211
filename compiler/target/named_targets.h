#pragma once

// The processors that a pack can be made for. Unlike `Target::host`, each is described in full
// without LLVM, so any build can tell whether this machine is one.

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "compiler/target/target.h"

namespace relight {

struct NamedTarget {
  /// The first of its `features` that this machine lacks.
  std::optional<std::string_view> missing_feature() const;

  std::string_view name;
  /// What a processor must have, in the words of `os::processor_features`.
  std::vector<std::string_view> features;
  /// It is for one thread.
  Target target;
};

/// Of those that a machine can run, the last is the fastest.
std::span<const NamedTarget> named_targets();

/// Takes `host` for the fastest that this machine can run. Fails on an unknown name.
const NamedTarget& find_target(std::string_view name);

}  // namespace relight
