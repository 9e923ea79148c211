#pragma once

#include "tools/cli/command.h"

namespace relight {

struct OperatorsOptions {
  bool json = false;
};

/// Prints the schema of each operator that a program can call, in alphabetical order.
ExitStatus operators_command(const OperatorsOptions& options);

}  // namespace relight
