#pragma once

#include "tools/cli/command.h"

namespace relight {

struct StressOptions {
  /// The one stage to run, or an empty string for all.
  std::string only;
  double tolerance = 1e-4;
  int64_t trials = 1000;

  bool fuzz = false;
  int64_t programs = 1000;

  /// The command as it was typed, from the program's name on.
  std::vector<std::string> command_line;
};

/// Holds optimized code against the interpreter, for a model or for random programs.
ExitStatus stress_command(const CommonOptions& common, const StressOptions& options);

}  // namespace relight
