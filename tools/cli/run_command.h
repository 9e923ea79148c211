#pragma once

#include "tools/cli/command.h"

namespace relight {

struct RunOptions {
  /// Where the results go, in place of standard output.
  std::filesystem::path out_file;
  std::filesystem::path stats_file;
  /// How many times in a row each call is made.
  int64_t repeat = 1;
  bool verbose = false;
};

/// Makes the calls in order on one loaded module. A failed call does not stop the later ones.
ExitStatus run_command(const CommonOptions& common, const RunOptions& options);

}  // namespace relight
