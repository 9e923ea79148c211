#pragma once

#include "compiler/ir/graph.h"

namespace relight {

/// Whether running the node twice could be told from running it once, without regard to its blocks.
bool has_own_effect(const Node* node);

/// Whether running the node twice, with its blocks, could be told from running it once.
bool has_effect(const Node* node);

/// Whether the node, or one in its blocks, could raise an error or leave through a guard. A call
/// cannot once its shape function has accepted the arguments, which a fact on its result shows.
bool may_fail(const Node* node);

/// Whether the user could tell this operand from an equal value: by its identity, its storage, or
/// the strides of its dimensions of size 1.
bool is_inspected(const Node* user, size_t index);

}  // namespace relight
