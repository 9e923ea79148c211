#pragma once

#include <functional>
#include <span>

#include "compiler/passes/editor.h"

namespace relight {

/// Looks at one node, and may change the graph. It must not undo what another rule does.
using Rule = std::function<void(Editor&, Node*)>;

/// Applies the rules to every node, and again to each node that an edit touches, until none does.
/// The earliest such node always goes next, so a rule sees what precedes it in its final form.
void run_to_fixed_point(Editor& editor, std::span<const Rule> rules);

}  // namespace relight
