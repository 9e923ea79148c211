#pragma once

#include "compiler/passes/editor.h"

namespace relight {

/// Whether `write` changes a value that was allocated in its own block, and that until then has
/// only been read: no view, container or attribute refers to it. Such a write can be replaced by
/// making a new value. Resume points before it keep the old one, which is what they describe.
bool writes_private_temporary(const Var* target, const Node* write, const AliasDb& aliases);

/// Makes what comes after `write` use `updated` instead of `target`.
void replace_later_uses(Editor& editor, Var* target, const Node* write, Var* updated);

/// Turns writes over private temporary tensors into pure operators, so that they fuse. It takes all
/// the writes to one tensor together, since one by one each would move all the later uses.
/// Requires: shape inference has shown which writes cannot fail.
void remove_mutation(Editor& editor);

}  // namespace relight
