#pragma once

// A complex number is the named tuple `(real, imag)`, so no later stage needs to know of it.

#include <string_view>

#include "compiler/frontend/emitter.h"

namespace relight::frontend {

const TypePtr& complex_type();

bool is_complex_number(const Var* value);

/// Calls the operator `name` where it makes a complex number, or is given one to compute with.
/// Gives null for any other call.
Var* try_complex_call(Emitter& emit, std::string_view name, const CallArguments& arguments);

}  // namespace relight::frontend
