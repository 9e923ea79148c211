#pragma once

// Zip files as PyTorch lays them out: every member stands in one top folder, whose name means
// nothing and is left out of the names here.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/memory/mapped_file.h"

struct zip;
struct zip_source;

namespace relight {

struct ZipDiscarder {
  void operator()(zip* archive) const;
};

/// Refuses a zip bomb before it unpacks anything. Every method fails on a member that is missing or
/// damaged.
class ZipReader {
 public:
  /// With `may_map`, storages are the file's own pages where that is safe.
  explicit ZipReader(const std::filesystem::path& path, bool may_map = false);
  /// The bytes must outlive the reader, but not what it has read.
  explicit ZipReader(std::span<const std::byte> bytes);

  /// The members' names, in alphabetical order.
  std::vector<std::string> names() const;
  bool has(std::string_view name) const { return members_.contains(name); }
  size_t size(std::string_view name) const { return find(name).size; }

  /// The size of the whole file, packed.
  size_t archive_size() const { return archive_size_; }

  std::string read(std::string_view name) const;
  Ref<Storage> read_storage(std::string_view name) const;

  /// A digest of the members, which is made from their checksums without reading them again.
  std::string identity() const;

  /// Fails if the file has been written to since it was opened.
  void check_unchanged() const;

 private:
  struct Member {
    uint64_t index;
    size_t size;
    uint32_t checksum;
    bool is_compressed;

    /// PyTorch can be told to leave checksums out.
    bool has_checksum() const { return checksum != 0; }
  };

  class MemberStream;

  void open(zip_source* source, size_t archive_size);
  void read_index();
  const Member& find(std::string_view name) const;
  Ref<Storage> map_storage(std::string_view name) const;

  /// The open file, which belongs to `archive_`, or null for bytes in memory.
  std::FILE* file_ = nullptr;
  size_t archive_size_ = 0;
  /// The time of the last write before the file was opened, in seconds and nanoseconds.
  std::pair<int64_t, int64_t> time_of_last_write_;
  MappedFile pages_;
  std::unique_ptr<zip, ZipDiscarder> archive_;
  std::map<std::string, Member, std::less<>> members_;
};

struct ZipMember {
  std::string name;
  std::string_view contents;
};

/// The bytes of a zip file. The same members always give the same bytes.
std::string write_zip(std::span<const ZipMember> members);

}  // namespace relight
