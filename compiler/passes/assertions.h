#pragma once

// The checking mode. An *assertion* is a guard that the optimizer has proved to hold, so its
// failure is a fault of relight's own.

#include "compiler/passes/editor.h"

namespace relight {

/// No guess of the profile is to blame for an assertion, so it has no real site.
inline constexpr uint32_t assertion_site = Node::no_site - 1;

inline bool is_assertion(const Node* guard) { return guard->site == assertion_site; }

/// Asserts the facts of each call's operands in front of it, and those of its results behind it.
/// Requires: bound guards, and no views or groups, whose results are made from their facts.
void assert_facts(Editor& editor);

}  // namespace relight
