#pragma once

// Zip files as PyTorch lays them out: every member stands in one top folder, whose name means
// nothing and is left out of the names here.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace relight {

struct ZipDiscarder {
  void operator()(zip* archive) const;
};

/// Every method fails on a member that is missing or damaged.
class ZipReader {
 public:
  explicit ZipReader(const std::filesystem::path& path);
  /// The bytes must outlive the reader.
  explicit ZipReader(std::span<const std::byte> bytes);

  /// In alphabetical order.
  std::vector<std::string> names() const;
  bool has(std::string_view name) const { return members_.contains(name); }
  size_t size(std::string_view name) const { return find(name).size; }

  std::string read(std::string_view name) const;
  /// `destination` has room for `size(name)` bytes.
  void read_into(std::string_view name, std::byte* destination) const;

 private:
  struct Member {
    uint64_t index;
    size_t size;
    /// PyTorch can be told to leave checksums out.
    bool has_checksum;
  };

  void list_members(uint64_t file_size);
  const Member& find(std::string_view name) const;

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
