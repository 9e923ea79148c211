#pragma once

#include <string>

#include "tools/cli/explain/findings.h"

namespace relight {

struct ExplanationContext {
  std::string method;
  int64_t calls_in_a_pass;
  CompilerStats compiler;
  /// Whether long lists are shown whole, and not cut short.
  bool shows_all;
};

/// The report of `relight explain`.
void print_explanation(const Findings& findings, const ExplanationContext& context);

}  // namespace relight
