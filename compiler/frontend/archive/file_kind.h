#pragma once

// Users give PyTorch's many formats the same few suffixes, so a file is told by its content.

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/frontend/archive/zip.h"

namespace relight {

/// relight reads those before `empty`. The others are told apart so that a refusal can name the
/// cause.
enum class FileKind : uint8_t {
  script_archive,
  saved_value,
  mobile_flatbuffer,
  exported_program,
  text,

  empty,
  first_script_archive,
  other_zip,
  gzip,
  plain_pickle,
  onnx,
  safetensors,
  lfs_pointer,
  web_page,
  utf16_text,
  other_binary,
};

struct OpenedFile {
  FileKind kind;
  /// The reader, if the file is one of the kinds that are zip files.
  std::optional<ZipReader> zip;
  /// The whole file, if it is `FileKind::text` or `FileKind::mobile_flatbuffer`.
  std::string text;
};

/// Fails where the file cannot be read. The message leaves the path for the caller to add.
OpenedFile open_file(const std::filesystem::path& path, bool may_map = false);

/// Opens a file's contents, which must outlive the result.
OpenedFile open_bytes(std::string_view bytes);

/// The words that complete "it is ..." in a message.
std::string_view describe(FileKind kind);

/// What to do about a file of this kind that was meant as a model.
std::string_view way_to_a_model(FileKind kind);

}  // namespace relight
