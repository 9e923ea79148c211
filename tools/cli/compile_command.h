#pragma once

#include <filesystem>
#include <string>

#include "tools/cli/command.h"

namespace relight {

struct CompileOptions {
  std::filesystem::path out_file;
  /// The name of a target. If empty, it is that of the pack which is being extended, or `host`.
  std::string target;
};

/// Rehearses the calls, and saves their code as a pack.
ExitStatus compile_command(const CommonOptions& common, const CompileOptions& options);

}  // namespace relight
