#pragma once

// What the commands share. Each is a function from its options to an exit status. An `Error` that
// leaves it is a refusal.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "interpreter/module/module.h"

namespace relight {

enum class ExitStatus : uint8_t {
  success = 0,
  call_failed = 1,
  refused = 2,
  /// A fault of relight's own. The number is `EX_SOFTWARE`.
  internal_error = 70,
};

/// Which method to call, with what, and on what engine.
struct CommonOptions {
  std::filesystem::path model;
  std::string method = "forward";

  std::filesystem::path calls_file;
  /// The calls as they were typed, where there is no file of them.
  std::vector<std::string> words;
  uint64_t seed = 0;

  Options engine;
  std::filesystem::path trace_file;
};

using Call = std::vector<Value>;

/// Reads the calls, and seeds the generator that the program's operators draw from.
std::vector<Call> prepare_calls(const CommonOptions& options);

/// The same options, but for a module that has no optimized code.
Options for_interpreter(Options engine);

/// Fails before any work is done if the file cannot be written, or is one of the inputs. An empty
/// path is no output.
void check_output(const CommonOptions& options, const std::filesystem::path& output);

}  // namespace relight
