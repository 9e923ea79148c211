#pragma once

#include <string>

#include "tools/cli/explain/findings.h"
#include "tools/cli/explain/machine.h"

namespace relight {

struct ExplanationContext {
  std::string method;
  int64_t calls_in_a_pass;
  CompilerStats compiler;
  /// Whether long lists are shown whole, and not cut short.
  bool shows_all;
  /// What kernels are measured against, or null if they do not run on this processor.
  Machine* machine;
};

/// The report of `relight explain`.
void print_explanation(const Findings& findings, const ExplanationContext& context);

}  // namespace relight
