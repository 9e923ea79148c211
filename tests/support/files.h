#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/archive/zip.h"
#include "runtime/support/error.h"

namespace relight {

/// A file that tests/fixtures/write_fixtures.py wrote. RELIGHT_FIXTURES says where they have moved.
inline std::string fixture(const std::string& name) {
  const char* moved = std::getenv("RELIGHT_FIXTURES");
  return std::string(moved != nullptr ? moved : RELIGHT_SOURCE_DIR "/tests/fixtures") + "/" + name;
}

/// The folders in `models/`, each with a model, its calls and their results.
inline constexpr std::array fixture_models = {
    "gated_mlp",       "frozen",   "traced",      "stream",   "lstm",      "conv_net",
    "loops_and_lists", "restored", "dead_branch", "spectral", "quantized", "quantized_frozen"};

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

/// At any depth, in alphabetical order. None if the folder is missing.
inline std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code missing;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, missing)) {
    if (!entry.is_directory()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

/// The contents of an archive, by name.
using Members = std::map<std::string, std::string>;

inline Members read_members(const std::filesystem::path& path) {
  const ZipReader zip(path);
  Members members;
  for (const std::string& name : zip.names()) members[name] = zip.read(name);
  return members;
}

inline std::string zipped(const Members& members) {
  std::vector<ZipMember> list;
  for (const auto& [name, contents] : members) list.push_back({name, contents});
  return write_zip(list);
}

/// A new folder that is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "relight-test-XXXXXX") {
    check(mkdtemp(path_.data()) != nullptr, "cannot make {}", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path(const std::string& name = "") const { return path_ + "/" + name; }

  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view contents) const {
    std::ofstream(path(name), std::ios::binary) << contents;
    return path(name);
  }

 private:
  std::string path_;
};

}  // namespace relight
