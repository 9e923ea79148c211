#pragma once

// Source text has no modules, so a random script that uses `self` is wrapped in an archive.

#include <string>

#include "runtime/value.h"
#include "tools/cli/stress/dice.h"

namespace relight::stress {

/// The square matrices from which the module makes its attributes.
Value random_weights(Dice& dice, DType dtype, int64_t size);

/// The bytes of an archive of the class `Model`, whose method calls the script's `forward`. It has
/// tied weights, buffers that overlap, attributes of other types, and a submodule with two names.
std::string module_archive(const std::string& script, const Value& weights);

}  // namespace relight::stress
