#include "compiler/cache/kernel_cache.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/cache/build_name.h"
#include "runtime/support/digest.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

namespace fs = std::filesystem;

/// An entry's first digit names its shard. Each shard keeps to its part of the capacity, so that
/// making room reads a small folder.
constexpr int64_t shard_count = 16;
constexpr int64_t disk_block = 4096;

fs::path from_environment(const char* variable) {
  const char* value = os::trusted_environment(variable);
  return value != nullptr ? value : "";
}

bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// Makes what is missing of the path for this user alone. Returns whether it ends up a folder, and
/// not a link, that nobody else can write to.
bool make_private_folder(const fs::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno == ENOENT && path.has_relative_path()) {
    make_private_folder(path.parent_path());
    mkdir(path.c_str(), S_IRWXU);
  }
  struct stat status = {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && is_private(status);
}

/// The checksum covers the name too, so that one entry cannot pass for another.
std::string checksum(const fs::path& entry, const std::string& code) {
  return digest(entry.filename().string() + code);
}

/// Gives an empty string on any failure. Marks the file as just used.
std::string read_if_private(int file, int64_t most_bytes) {
  struct stat status = {};
  if (fstat(file, &status) != 0 || !is_private(status) || status.st_size > most_bytes) return {};
  std::string contents(status.st_size, '\0');
  if (read(file, contents.data(), contents.size()) != status.st_size) return {};
  futimens(file, nullptr);
  return contents;
}

std::string read_private_file(const fs::path& path, int64_t most_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return {};
  std::string contents = read_if_private(file, most_bytes);
  close(file);
  return contents;
}

/// There is no need to sync: what a crash leaves unwritten fails the checksum.
void write_atomically(const fs::path& path, std::string_view contents) {
  std::string draft = path.string() + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0) return;
  const bool is_whole = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) != 0 || !is_whole || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
  }
}

int64_t disk_bytes(int64_t size) { return (size + disk_block - 1) / disk_block * disk_block; }

/// The draft that a killed process has left counts as an entry too.
bool is_entry_name(std::string_view name) {
  return std::min(name.find_first_not_of("0123456789abcdef"), name.size()) == digest_size;
}

/// Keeps the entries that were used last, as far as they fit.
void trim(const fs::path& shard, int64_t capacity) {
  struct Entry {
    fs::file_time_type last_used;
    int64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(shard, error); file != end(file); file.increment(error)) {
    const fs::path& path = file->path();
    if (!is_entry_name(path.filename().native())) continue;
    // Another process may have removed it meanwhile.
    std::error_code is_gone;
    const auto size = static_cast<int64_t>(file->file_size(is_gone));
    if (!is_gone) entries.push_back({file->last_write_time(is_gone), disk_bytes(size), path});
  }
  std::ranges::sort(entries, std::greater(), &Entry::last_used);
  for (const Entry& entry : entries) {
    capacity -= entry.bytes;
    if (capacity < 0) unlink(entry.path.c_str());
  }
}

}  // namespace

KernelCache::KernelCache(const fs::path& folder, int64_t capacity_bytes)
    : shard_capacity_(capacity_bytes / shard_count) {
  if (folder.empty()) return;
  std::error_code error;
  const fs::path absolute = fs::absolute(folder, error);
  if (!error) folder_ = absolute / fmt::format("kernels-{}", geteuid());
}

fs::path KernelCache::usual_folder() {
  if (fs::path chosen = from_environment("RELIGHT_CACHE_DIR"); !chosen.empty()) {
    return chosen == "off" ? fs::path() : chosen;
  }
  if (const fs::path caches = from_environment("XDG_CACHE_HOME"); caches.is_absolute()) {
    return caches / "relight";
  }
  const fs::path home = from_environment("HOME");
  return home.is_absolute() ? home / ".cache" / "relight" : fs::path();
}

std::string KernelCache::get(std::string_view key,
                             const std::function<std::string()>& generate) const {
  if (std::string kept = load(key); !kept.empty()) {
    ++counts_->hits;
    return kept;
  }
  ++counts_->misses;
  std::string code = generate();
  store(key, code);
  return code;
}

fs::path KernelCache::entry_for(std::string_view key) const {
  const std::string name = digest(std::string(build_name()).append(key));
  return folder_ / name.substr(0, 1) / name;
}

std::string KernelCache::load(std::string_view key) const {
  if (folder_.empty()) return {};
  const fs::path entry = entry_for(key);
  const std::string contents = read_private_file(entry, shard_capacity_);
  std::string code = contents.substr(std::min(digest_size, contents.size()));
  return contents.starts_with(checksum(entry, code)) ? code : "";
}

void KernelCache::store(std::string_view key, const std::string& code) const {
  if (folder_.empty()) return;
  const fs::path entry = entry_for(key);
  const fs::path shard = entry.parent_path();
  const std::string contents = checksum(entry, code) + code;
  if (disk_bytes(std::ssize(contents)) > shard_capacity_) return;
  if (!make_private_folder(folder_) || !make_private_folder(shard)) return;
  write_atomically(entry, contents);
  trim(shard, shard_capacity_);
}

}  // namespace relight
