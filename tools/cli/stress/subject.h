#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "tools/cli/command.h"

namespace relight::stress {

/// A model with its calls, and how hard to try it. Stress changes none of it.
struct Subject {
  /// A file, source text, or the contents of an archive.
  std::variant<std::filesystem::path, Source, std::vector<std::byte>> model;
  std::string method = "forward";
  /// The calls, whose tensors are on the host.
  std::vector<Call> calls;
  Options engine;
  /// The seed for random operators.
  uint64_t seed = 0;
  /// The tolerance for floats, in the measure of `Comparison`.
  double tolerance = 0;
  /// The most trials in each stage, besides the calls in their order.
  int64_t most_trials = 0;
};

}  // namespace relight::stress
