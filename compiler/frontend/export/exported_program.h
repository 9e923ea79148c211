#pragma once

#include <memory>

#include "compiler/frontend/archive/zip.h"
#include "compiler/frontend/program.h"

namespace relight {

/// Loads what `torch.export.save` wrote, as a module with a method for each program. A graph is
/// rewritten as TorchScript, and from there on is a program like any other.
std::unique_ptr<Program> load_exported(const ZipReader& zip);

}  // namespace relight
