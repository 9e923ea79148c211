#pragma once

// Moves a module's versions into a pack, and out of one.

#include <filesystem>

#include "interpreter/bytecode/backend.h"
#include "interpreter/module/module.h"
#include "interpreter/pack/pack.h"

namespace relight {

/// Notes what rehearsals have made of the module and of each method that the pack names. No call is
/// under way.
void save_versions(Module& module, Pack& pack);

/// Fails with the name of the pack's file unless it was made for this module's code.
void check_fit(Module& module, const Pack& pack, const std::filesystem::path& path);

/// Builds the pack's versions in a module that has had no call. Their code comes from `packed`, or
/// from the module's own compiler if that is null. A version that cannot be built is noted in the
/// module's `compiler_stats`, and left out.
void restore_versions(Module& module, const Pack& pack, const Backend* packed);

/// Reads a pack, and builds its versions from its machine code. Fails if it does not fit.
void load_pack(Module& module, const std::filesystem::path& path);

}  // namespace relight
