#pragma once

// Finds the cause of a failed guard. Mostly the cause is a narrow guess, and the interpreter mends
// that at every site at once as it records the rest of the call. These functions deal with the
// other causes. The caller holds the mutex of the version's track.

#include <span>

#include "interpreter/tiering/version.h"

namespace relight {

/// Blames the values that a failed condition is about, so that no later version assumes the like of
/// it at any site. `symbols` are those of the run that failed.
void blame_condition(const Version& version, const Condition& condition,
                     std::span<const int64_t> symbols);

/// Blames each guess that has failed and yet would give the same guard again. Returns false if even
/// blame can change nothing, so that another version would fail as this one does.
bool blame_unchanged_guesses(const Version& version);

}  // namespace relight
