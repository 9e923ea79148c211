#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/cli/command.h"

namespace relight {

/// Reads calls from the command line: a word for each argument, and the word `then` between calls.
/// docs/command.md has the notation. No words make one call without arguments.
/// Random tensors take nothing from the generator of the program's operators.
std::vector<Call> parse_calls(std::span<const std::string> words, uint64_t seed);

}  // namespace relight
