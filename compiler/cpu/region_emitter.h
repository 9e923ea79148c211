#pragma once

#include <string>

#include "compiler/region/region.h"
#include "compiler/target/target.h"

namespace llvm {
class Module;
}

namespace relight {

/// Adds `region` to `module` as a `RegionFunction`.
void emit_region(const Region& region, const Target& target, const std::string& name,
                 llvm::Module& module);

}  // namespace relight
