#pragma once

#include <memory>

#include "compiler/frontend/archive/archive.h"
#include "compiler/frontend/program.h"

namespace relight {

/// The program needs neither argument afterwards. Its module and its constants begin their
/// constancy once every `__setstate__` has run.
std::unique_ptr<Program> load_archive(const Archive& archive, const Evaluator& evaluate);

}  // namespace relight
