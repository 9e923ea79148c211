#pragma once

#include <memory>

#include "compiler/frontend/archive/zip.h"
#include "compiler/frontend/program.h"

namespace relight {

/// Loads what `torch.jit.save` wrote. The program needs neither argument afterwards. Its module and
/// its constants begin their constancy once every `__setstate__` has run.
std::unique_ptr<Program> load_archive(const ZipReader& zip, const Evaluator& evaluate);

}  // namespace relight
