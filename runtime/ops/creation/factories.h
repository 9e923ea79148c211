#pragma once

#include <string>
#include <string_view>

namespace relight {

/// The schema of an operator that makes a tensor. `head` runs up to the last positional argument,
/// as in `aten::zeros(SymInt[] size`. Of the options that follow, only the dtype plays a part.
std::string factory_schema(std::string_view head);

/// The `factory_schema` with a memory format as its last option.
std::string formatted_factory_schema(std::string_view head);

}  // namespace relight
