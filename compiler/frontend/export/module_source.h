#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/export/json.h"
#include "compiler/frontend/export/script.h"
#include "compiler/frontend/export/tree.h"
#include "compiler/frontend/export/weights.h"
#include "compiler/frontend/program.h"

namespace relight::exported {

struct DeclaredAttribute {
  Tensor value;
  AttributeRole role;
};

/// How an exported program appears in the source of a TorchScript module.
struct MethodSource {
  /// The name in the method's `def`.
  Code name;
  /// The parameters' names as callers know them.
  std::vector<std::string> parameter_names;
  std::vector<DeclaredAttribute> attributes;
  /// The source gives plain tuples, and this has the names of those that had any.
  Tree results;
};

/// Adds to a class's body the program's weights, with `prefix` before their names, and a method
/// that does what PyTorch's `ExportedProgram.module()` does: it checks and flattens the arguments,
/// runs the graph, writes back the buffers and arguments that changed, and nests the results.
MethodSource write_method(Script& script, const Json& program, const Weights& weights,
                          const std::string& prefix);

}  // namespace relight::exported
