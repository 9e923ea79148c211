#pragma once

#include <string>
#include <string_view>

namespace relight {

inline constexpr size_t digest_size = 32;

/// A 128-bit hash, in hexadecimal. It is the same on every machine.
std::string digest(std::string_view bytes);

}  // namespace relight
