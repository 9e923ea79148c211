#pragma once

#include "tools/cli/command.h"

namespace relight {

struct ExplainOptions {
  /// How many times in a row a pass makes each call.
  int64_t repeat = 1;
  double seconds = 0.25;
  bool all = false;
  bool dot = false;
};

/// Makes passes over the calls until compilation has settled, times each step of some more, and
/// tells what the engine did.
ExitStatus explain_command(const CommonOptions& common, const ExplainOptions& options);

}  // namespace relight
