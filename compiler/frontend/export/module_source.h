#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/export/json.h"

namespace relight::exported {

inline constexpr std::string_view module_class = "ExportedProgram";

/// An exported program as a TorchScript module, whose `forward` does what PyTorch's
/// `ExportedProgram.module()` does: it checks and flattens the arguments, runs the graph, writes
/// back the buffers and arguments that changed, and nests the results.
struct ModuleSource {
  std::string text;
  /// The dotted name of the tensor in each of the module's attributes.
  std::vector<std::string> weight_names;
};

ModuleSource write_module_source(const Json& program);

}  // namespace relight::exported
