#pragma once

#include <string_view>

namespace relight {

/// The release, and a hash of the sources that decide which code is made and how it is called. It
/// is the same for every preset and processor. cmake/write_build_name.cmake writes its definition.
std::string_view build_name();

}  // namespace relight
