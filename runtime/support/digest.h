#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace relight {

inline constexpr size_t digest_size = 32;

/// A 128-bit hash, in hexadecimal. It is the same on every machine.
std::string digest(std::string_view bytes);
/// The digest of a file's contents.
std::string digest_of_file(const std::filesystem::path& path);

}  // namespace relight
