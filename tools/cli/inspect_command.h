#pragma once

#include <optional>

#include "tools/cli/command.h"

namespace relight {

struct InspectOptions {
  std::filesystem::path model;
  bool json = false;
  std::optional<std::string> extra_file;
};

/// Loads the model and compiles its methods, but calls none.
ExitStatus inspect_command(const InspectOptions& options);

}  // namespace relight
