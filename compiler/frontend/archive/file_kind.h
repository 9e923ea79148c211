#pragma once

// Users give PyTorch's many formats the same few suffixes, so a file is told by its content.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/frontend/archive/zip.h"

namespace relight {

/// relight reads the first three. The others are told apart so that a refusal can name the cause.
enum class FileKind : uint8_t {
  script_archive,
  saved_value,
  text,

  empty,
  exported_program,
  first_script_archive,
  other_zip,
  plain_pickle,
  mobile_flatbuffer,
  onnx,
  safetensors,
  lfs_pointer,
  web_page,
  utf16_text,
  other_binary,
};

struct OpenedFile {
  FileKind kind;
  /// Of the kinds that are zip files.
  std::optional<ZipReader> zip;
  /// Of `FileKind::text`.
  std::string text;
};

/// Fails where the file cannot be read. The message leaves the path for the caller to add.
OpenedFile open_file(const std::filesystem::path& path);

/// Completes "it is ...".
std::string_view describe(FileKind kind);

}  // namespace relight
