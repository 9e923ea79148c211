#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tools/cli/stress/duel.h"

namespace relight::stress {

/// One way to try a model. Each loads it afresh, and all but `threads` do the same whenever
/// they are run.
struct Stage {
  std::string_view name;
  /// Returns what it did, for people, or throws a `Difference`.
  std::string (*run)(Duel&, const Subject&);
  void (*adjust)(Options&) = nullptr;
};

std::span<const Stage> all_stages();
/// Fails on an unknown name.
const Stage& find_stage(std::string_view name);

struct Verdict {
  Tally tally;
  std::string summary;
  std::optional<std::string> difference;
};

/// Fails if the model cannot be loaded. The subject has at least one call.
Verdict run_stage(const Stage& stage, const Subject& subject, Duel::Watcher watcher = nullptr);

}  // namespace relight::stress
