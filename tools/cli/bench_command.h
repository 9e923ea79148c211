#pragma once

#include "tools/cli/command.h"

namespace relight {

struct BenchOptions {
  double seconds = 1;
  bool json = false;
};

/// Starts cold, makes passes over the calls until compilation has settled, and then times passes.
ExitStatus bench_command(const CommonOptions& common, const BenchOptions& options);

}  // namespace relight
