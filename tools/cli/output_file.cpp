#include "tools/cli/output_file.h"

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <system_error>

#include <unistd.h>

#include "runtime/support/error.h"

namespace relight {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_writing(const fs::path& path, int reason) {
  fail("cannot write {}: {}", path.string(), std::generic_category().message(reason));
}

bool try_writing(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file.good();
}

/// A link stays, and the file behind it is replaced.
fs::path destination_of(const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)); }

}  // namespace

bool is_same_file(const fs::path& a, const fs::path& b) {
  if (a.empty() || b.empty() || fs::is_other(a) || fs::is_other(b)) return false;
  return destination_of(a) == destination_of(b);
}

void check_writable(const fs::path& path) {
  if (fs::is_directory(path)) fail_writing(path, EISDIR);
  if (fs::exists(path) && access(path.c_str(), W_OK) != 0) fail_writing(path, errno);
  if (fs::is_other(path)) return;
  const fs::path folder = destination_of(path).parent_path() / ".";
  if (access(folder.c_str(), W_OK) != 0) fail_writing(path, errno);
}

void write_file(const fs::path& path, std::string_view contents) {
  // Replacing the file behind /dev/stdout would lose what has been printed to it.
  if (std::error_code unrelated; fs::equivalent(path, "/dev/stdout", unrelated)) {
    fmt::print("{}", contents);
    return;
  }
  if (fs::is_other(path)) {
    std::fflush(stdout);
    if (!try_writing(path, contents)) fail_writing(path, errno);
    return;
  }
  const fs::path destination = destination_of(path);
  const fs::path draft = destination.parent_path() / fmt::format(".relight-{}", getpid());
  if (try_writing(draft, contents)) {
    if (fs::exists(destination)) fs::permissions(draft, fs::status(destination).permissions());
    if (rename(draft.c_str(), destination.c_str()) == 0) return;
  }
  const int reason = errno;
  unlink(draft.c_str());
  fail_writing(path, reason);
}

}  // namespace relight
