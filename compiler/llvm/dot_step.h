#pragma once

#include "compiler/llvm/emitter.h"

namespace relight {

/// `total + term * factor` for a dot product, be it of floats or of bundles of integers.
llvm::Value* dot_step(Emitter& emitter, Bundle bundle, llvm::Value* term, llvm::Value* factor,
                      llvm::Value* total);

}  // namespace relight
