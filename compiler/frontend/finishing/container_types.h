#pragma once

#include "compiler/ir/graph.h"

namespace relight::frontend {

/// If the graph has an `isinstance` that must tell containers apart by the type of their items,
/// makes those that it creates remember their types. Any other graph stays as it is.
void remember_container_types(Graph& graph);

}  // namespace relight::frontend
