#pragma once

#include <string>
#include <string_view>

#include "tools/cli/explain/findings.h"

namespace relight {

/// Draws for Graphviz the optimized versions that settled calls run, with a box around each fusion
/// group, loop and branch, and each step's share of the time.
std::string draw_versions(const Findings& findings, std::string_view method);

}  // namespace relight
