#pragma once

#include <cstdint>

#include "compiler/ir/graph.h"

namespace relight {

/// Whether `value` fits `fact`, a layout or an integer. Gives the check's symbols their values.
bool matches(const Matches& check, const Fact& fact, const Value& value, int64_t* symbols);

}  // namespace relight
