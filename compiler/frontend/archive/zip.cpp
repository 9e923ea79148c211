#include "compiler/frontend/archive/zip.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <system_error>

#include <zip.h>

#include "runtime/support/digest.h"
#include "runtime/support/error.h"
#include "runtime/system/system.h"

namespace relight {
namespace {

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

/// How far some of an archive's members may swell, together, as they are unpacked.
class Allowance {
 public:
  Allowance(std::string_view subject, uint64_t bytes) : subject_(subject), bytes_(bytes) {}

  void spend(uint64_t bytes) {
    check(bytes <= bytes_ - spent_,
          "its {} would unpack to more than {} bytes, the limit for a file of its size; if it is "
          "no zip bomb, zip it without compression",
          subject_, bytes_);
    spent_ += bytes;
  }

 private:
  std::string_view subject_;
  uint64_t bytes_;
  uint64_t spent_ = 0;
};

/// Whether the member is parsed, so that each of its bytes may come to take a hundred.
bool is_parsed(std::string_view name) {
  return name.ends_with(".pkl") || name.ends_with(".py") || name.ends_with(".json");
}

/// PyTorch puts everything in one folder, but whoever zips that again may leave it out, or add one.
std::string_view top_folder(const std::vector<std::string>& names) {
  constexpr std::array landmarks = {"data.pkl", "archive_format", "model.json",
                                    "serialized_exported_program.json"};
  std::optional<std::string_view> shortest;
  for (const std::string_view name : names) {
    const std::string_view folder = name.substr(0, name.rfind('/') + 1);
    if (std::ranges::count(landmarks, name.substr(folder.size())) == 0) continue;
    if (!shortest || folder.size() < shortest->size()) shortest = folder;
  }
  if (shortest || names.empty()) return shortest.value_or("");
  return std::string_view(names.front()).substr(0, names.front().find('/') + 1);
}

/// Some of Windows' tools write backslashes.
void mend_separators(std::vector<std::string>& names) {
  const auto has_slash = [](const std::string& name) { return name.find('/') != name.npos; };
  if (std::ranges::any_of(names, has_slash)) return;
  for (std::string& name : names) std::ranges::replace(name, '\\', '/');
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

/// One pass through a member's bytes.
class ZipReader::MemberStream {
 public:
  MemberStream(const ZipReader& zip, std::string_view name)
      : name_(name),
        member_(zip.find(name)),
        file_(zip_fopen_index(zip.archive_.get(), member_.index, 0)) {
    if (!file_) fail_with(zip_strerror(zip.archive_.get()));
  }

  void read(void* destination, size_t count) const {
    if (read_some(destination, count) != count) fail_with(wrong_size);
  }

  /// libzip compares the checksum when a read meets the end.
  void finish() const {
    std::byte beyond{};
    if (member_.has_checksum() && read_some(&beyond, 1) != 0) fail_with(wrong_size);
  }

 private:
  static constexpr const char* wrong_size = "its size is not as stated";

  size_t read_some(void* destination, size_t count) const {
    const int64_t got = zip_fread(file_.get(), destination, count);
    if (got < 0) fail_with(zip_file_strerror(file_.get()));
    return got;
  }

  [[noreturn]] void fail_with(const char* reason) const {
    fail("the archive's {} is damaged: {}", name_, reason);
  }

  std::string_view name_;
  const Member& member_;
  OpenMember file_;
};

ZipReader::ZipReader(const std::filesystem::path& path, bool may_map) {
  const size_t archive_size = std::filesystem::file_size(path);
  file_ = std::fopen(path.c_str(), "rbe");
  if (file_ == nullptr) fail("{}", std::generic_category().message(errno));
  time_of_last_write_ = os::time_of_last_write(fileno(file_));
  zip_source_t* source = zip_source_filep_create(file_, 0, -1, nullptr);
  if (source != nullptr && may_map) pages_ = MappedFile(fileno(file_));
  open(source, archive_size);
}

ZipReader::ZipReader(std::span<const std::byte> bytes) {
  open(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), bytes.size());
}

void ZipReader::open(zip_source* source, size_t archive_size) {
  if (source == nullptr) throw std::bad_alloc();
  zip_error_t error;
  zip_error_init(&error);
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  if (!archive_) {
    zip_source_free(source);
    fail_opening(zip_error_code_zip(&error));
  }
  archive_size_ = archive_size;
  read_index();
}

void ZipReader::read_index() {
  Allowance everything("members", (uint64_t{256} << 20) + 100 * archive_size_);
  Allowance parsed("code and pickles", (uint64_t{2} << 20) + 50 * archive_size_);
  std::vector<std::string> names;
  std::vector<Member> members;
  const auto count = static_cast<uint64_t>(zip_get_num_entries(archive_.get(), 0));
  for (uint64_t index = 0; index < count; ++index) {
    zip_stat_t status;
    check(zip_stat_index(archive_.get(), index, 0, &status) == 0, "the archive's index is damaged");
    everything.spend(status.size);
    if (is_parsed(status.name)) parsed.spend(status.size);
    names.emplace_back(status.name);
    members.push_back({index, status.size, status.crc, status.comp_method != ZIP_CM_STORE});
  }

  mend_separators(names);
  const std::string_view top = top_folder(names);
  for (const Member& member : members) {
    const std::string& name = names[member.index];
    if (name.starts_with(top)) members_.emplace(name.substr(top.size()), member);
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
  const MemberStream stream(*this, name);
  stream.read(contents.data(), contents.size());
  stream.finish();
  return contents;
}

Ref<Storage> ZipReader::read_storage(std::string_view name) const {
  if (Ref<Storage> mapped = map_storage(name)) return mapped;
  Ref<Storage> storage = make_ref<Storage>(size(name));
  const MemberStream stream(*this, name);
  stream.read(storage->data(), storage->size());
  stream.finish();
  return storage;
}

Ref<Storage> ZipReader::map_storage(std::string_view name) const {
  const Member& member = find(name);
  if (member.is_compressed || !pages_.can_map(member.size)) return nullptr;

  // libzip does not tell where a member starts, but a read leaves the file's position there.
  std::vector<std::byte> chunk(MappedFile::smallest_mapped);
  const MemberStream stream(*this, name);
  stream.read(chunk.data(), chunk.size());
  Ref<Storage> storage = pages_.map(ftello(file_) - chunk.size(), member.size);
  // libzip does not promise that, and the checksum would not notice.
  if (storage == nullptr || !std::ranges::equal(chunk, std::span(storage->data(), chunk.size())))
    return nullptr;
  if (!member.has_checksum()) return storage;

  for (size_t done = chunk.size(); done < member.size; done += chunk.size()) {
    stream.read(chunk.data(), std::min(chunk.size(), member.size - done));
  }
  stream.finish();
  return storage;
}

std::string ZipReader::identity() const {
  constexpr size_t sampled_bytes = 4096;
  std::string summary;
  for (const auto& [name, member] : members_) {
    summary += fmt::format("{} {} {}\n", name, member.size, member.checksum);
    if (member.has_checksum()) continue;
    // The first bytes stand in for a checksum that was left out.
    std::string start(std::min(member.size, sampled_bytes), '\0');
    MemberStream(*this, name).read(start.data(), start.size());
    summary += start;
  }
  return digest(summary);
}

void ZipReader::check_unchanged() const {
  check(file_ == nullptr || os::time_of_last_write(fileno(file_)) == time_of_last_write_,
        "it was written to while it was being loaded");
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
