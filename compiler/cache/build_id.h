#pragma once

#include <string_view>

namespace relight {

/// The linker's hash of the program or shared library that relight and its LLVM are in, as raw
/// bytes. It is empty if it was linked without one.
std::string_view build_id();

}  // namespace relight
