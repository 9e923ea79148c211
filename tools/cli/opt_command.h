#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/cli/command.h"

namespace relight {

enum class Emit : uint8_t { graph, bytecode, kernels, llvm, assembly, ptx };

struct OptOptions {
  Emit emit = Emit::graph;
  /// The pass to stop after, `baseline` for none, or `each`. If it is empty, all passes run.
  std::string after;
  /// Passes and rules to run instead of the pipeline.
  std::vector<std::string> passes;
  /// The resume point whose continuation is to be shown instead of the whole method.
  std::optional<int64_t> continuation;
  int compute_capability = 80;
  /// One of the `named_targets`, or empty for this very processor.
  std::string target;
};

/// Profiles the calls in the interpreter, then prints what the compiler makes of the method.
ExitStatus opt_command(const CommonOptions& common, const OptOptions& options);

}  // namespace relight
