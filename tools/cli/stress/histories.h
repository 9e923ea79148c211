#pragma once

// Stages that vary the order of calls, so that versions are made, replaced and freed.

#include <string>

#include "tools/cli/stress/duel.h"

namespace relight::stress {

/// Leaves a method so few versions that most new ones push another out.
void keep_few_versions(Options& engine);

/// Makes bursts of varied calls, so that classes come, dominate for a while and go.
std::string try_histories(Duel& duel, const Subject& subject);

/// Makes bursts of varied calls on several threads at once, so that versions are freed while others
/// run them.
std::string try_threads(Duel& duel, const Subject& subject);

}  // namespace relight::stress
