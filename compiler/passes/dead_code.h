#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Removes a node that has no use and no effect, and the needless outputs of a branch or a loop.
/// Keeps a node that may fail, since the baseline would raise its error.
void remove_dead_code(Editor& editor, Node* node);

/// Removes dead code even if it may fail, as TorchScript drops an error in a result that nobody
/// uses. It is only for making the baseline graph, which both tiers then follow.
void remove_unused_code(Editor& editor, Node* node);

/// Removes the guards that only give an integer a symbol which nothing reads.
void remove_unused_symbols(Editor& editor);

}  // namespace relight
