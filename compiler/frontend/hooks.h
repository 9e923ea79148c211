#pragma once

// A submodule's hooks are spelled out where it is called. Those of the outermost module are not.

#include "compiler/frontend/definitions.h"

namespace relight::frontend {

bool has_hooks(const Class& module);
bool is_hook(const Class& module, std::string_view method);

/// What calling the module itself does: its `forward`, between its hooks. Takes `self` first.
Compiled forward_with_hooks(Definitions& definitions, Class& module);

}  // namespace relight::frontend
