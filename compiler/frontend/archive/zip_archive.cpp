#include <algorithm>
#include <charconv>

#include "compiler/frontend/archive/archive.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

int format_version(const ZipReader& zip) {
  const std::string text = zip.read(zip.has(".data/version") ? ".data/version" : "version");
  int version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  check(version > 0, "the archive's format version is damaged");
  check(version <= SavedCode::newest_version,
        "its format version is {}, but relight reads those up to {}; a later relight may know it",
        version, SavedCode::newest_version);
  return version;
}

}  // namespace

Archive open_zip_archive(const ZipReader& zip) {
  constexpr std::string_view code = "code/";
  constexpr std::string_view python = ".py";
  constexpr std::string_view extra = "extra/";

  Archive archive;
  archive.code.format_version = format_version(zip);
  archive.format = fmt::format("TorchScript archive{}, version {}",
                               zip.has("bytecode.pkl") ? " for PyTorch Mobile" : "",
                               archive.code.format_version);
  for (const std::string& name : zip.names()) {
    if (name.starts_with(code) && name.ends_with(python)) {
      std::string prefix = name.substr(code.size(), name.size() - code.size() - python.size());
      std::ranges::replace(prefix, '/', '.');
      archive.code.files[prefix] = {name, zip.read(name)};
    } else if (name.starts_with(extra) && !name.ends_with('/')) {
      archive.extra_files[name.substr(extra.size())] = zip.read(name);
    }
  }
  archive.load_constants = [&](ArchiveClasses& own) { return unpickle(zip, "constants", &own); };
  archive.load_module = [&](ArchiveClasses& own) { return unpickle(zip, "data", &own); };
  return archive;
}

}  // namespace relight
