#pragma once

// The IR as text, in TorchScript's notation. docs/ir.md describes what relight adds to it.

#include <memory>
#include <string>

#include "compiler/ir/graph.h"

namespace relight {

/// The text is deterministic. It parses back to the same graph, unless a constant is an object or a
/// tensor too large to print.
std::string print_graph(const Graph& graph);

/// The attribute as in `[name="weight"]`, or an empty string if there is none.
std::string print_attribute(const Attribute& attribute);

/// A call of an operator that relight lacks becomes one that fails when it is reached.
std::unique_ptr<Graph> parse_graph(const std::shared_ptr<const Source>& source);

}  // namespace relight
