#include "compiler/frontend/archive/zip.h"

#include <zip.h>

#include "runtime/error.h"

namespace relight {
namespace {

/// Deflate cannot do better, so a larger size is a lie that would only cost memory.
constexpr uint64_t best_compression_ratio = 1032;
/// 1 January 1980, the first day of the format's calendar.
constexpr uint16_t first_dos_date = (1 << 5) | 1;

template <auto release>
struct Releaser {
  void operator()(auto* resource) const { release(resource); }
};
using OpenMember = std::unique_ptr<zip_file_t, Releaser<zip_fclose>>;
using ByteSource = std::unique_ptr<zip_source_t, Releaser<zip_source_free>>;

[[noreturn]] void fail_opening(int code) {
  // Its index stands at the end, so a zip file that is cut short seems not to be one.
  check(code != ZIP_ER_NOZIP, "the archive is cut short, as by a download that did not finish");
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("the archive is damaged: {}", reason);
}

void add_member(zip_t* archive, const ZipMember& member) {
  ByteSource source(zip_source_buffer(archive, member.contents.data(), member.contents.size(), 0));
  const int64_t index = zip_file_add(archive, ("archive/" + member.name).c_str(), source.get(), 0);
  if (index < 0) fail("cannot add {} to an archive: {}", member.name, zip_strerror(archive));
  std::ignore = source.release();
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  zip_file_set_dostime(archive, index, 0, first_dos_date, 0);
}

std::string contents_of(zip_source_t* source) {
  zip_stat_t status;
  check(zip_source_stat(source, &status) == 0 && zip_source_open(source) == 0,
        "cannot finish an archive");
  std::string bytes(status.size, '\0');
  zip_source_read(source, bytes.data(), bytes.size());
  zip_source_close(source);
  return bytes;
}

}  // namespace

void ZipDiscarder::operator()(zip* archive) const { zip_discard(archive); }

ZipReader::ZipReader(const std::filesystem::path& path) {
  int code = 0;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (!archive_) fail_opening(code);
  list_members(std::filesystem::file_size(path));
}

ZipReader::ZipReader(std::span<const std::byte> bytes) {
  zip_error_t error;
  zip_error_init(&error);
  ByteSource source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error));
  if (source) archive_.reset(zip_open_from_source(source.get(), ZIP_RDONLY, &error));
  if (!archive_) fail_opening(zip_error_code_zip(&error));
  std::ignore = source.release();
  list_members(bytes.size());
}

void ZipReader::list_members(uint64_t file_size) {
  const uint64_t largest_member = file_size * best_compression_ratio;
  const auto count = static_cast<uint64_t>(zip_get_num_entries(archive_.get(), 0));
  for (uint64_t index = 0; index < count; ++index) {
    zip_stat_t status;
    check(zip_stat_index(archive_.get(), index, 0, &status) == 0 && status.size <= largest_member,
          "the archive's index is damaged");
    std::string_view name = status.name;
    name.remove_prefix(name.find('/') + 1);
    members_.emplace(name, Member{index, status.size, status.crc != 0});
  }
}

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> names;
  names.reserve(members_.size());
  for (const auto& [name, member] : members_) names.push_back(name);
  return names;
}

std::string ZipReader::read(std::string_view name) const {
  std::string contents(size(name), '\0');
  read_into(name, reinterpret_cast<std::byte*>(contents.data()));
  return contents;
}

void ZipReader::read_into(std::string_view name, std::byte* destination) const {
  const Member& member = find(name);
  const OpenMember file(zip_fopen_index(archive_.get(), member.index, 0));
  if (!file) fail("the archive's {} is damaged: {}", name, zip_strerror(archive_.get()));

  const int64_t count = zip_fread(file.get(), destination, member.size);
  // libzip compares the checksum when a read meets the end.
  std::byte beyond{};
  const int64_t excess = member.has_checksum ? zip_fread(file.get(), &beyond, 1) : 0;
  if (count < 0 || excess < 0) {
    fail("the archive's {} is damaged: {}", name, zip_file_strerror(file.get()));
  }
  check(static_cast<size_t>(count) == member.size && excess == 0,
        "the archive's {} is damaged: its size is not as stated", name);
}

const ZipReader::Member& ZipReader::find(std::string_view name) const {
  const auto found = members_.find(name);
  check(found != members_.end(), "the archive has no {}", name);
  return found->second;
}

std::string write_zip(std::span<const ZipMember> members) {
  const ByteSource buffer(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  std::unique_ptr<zip, ZipDiscarder> archive(
      zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr));
  check(archive != nullptr, "cannot begin an archive");
  zip_source_keep(buffer.get());

  for (const ZipMember& member : members) add_member(archive.get(), member);
  if (zip_close(archive.get()) != 0) {
    fail("cannot finish an archive: {}", zip_strerror(archive.get()));
  }
  std::ignore = archive.release();
  return contents_of(buffer.get());
}

}  // namespace relight
