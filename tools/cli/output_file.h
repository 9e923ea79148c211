#pragma once

#include <filesystem>
#include <string_view>

namespace relight {

/// Whether writing to one would replace the other. An empty path is no file.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// Fails as `write_file` would for want of a folder or a permission, but before the work is done.
void check_writable(const std::filesystem::path& path);

/// Replaces a file whole or not at all. A device or a pipe is simply written to.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace relight
