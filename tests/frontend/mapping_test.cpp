// Weights that stay in their file, and what may happen to that file.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/frontend/program.h"
#include "interpreter/bytecode/interpreter.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "tests/support/files.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

/// Puts each member `offset` bytes past a multiple of 64. PyTorch's offset is 0.
std::string aligned_zip(const Members& members, size_t offset = 0) {
  constexpr size_t alignment = 64;
  const auto header_size = [](const std::string& name) { return 30 + ("archive/" + name).size(); };
  const std::string filler(alignment, ' ');
  std::vector<ZipMember> list;
  size_t position = 0;
  for (const auto& [name, contents] : members) {
    const std::string padding = fmt::format("padding{}", list.size());
    position += header_size(padding) + header_size(name);
    const size_t gap = (alignment + offset - position % alignment) % alignment;
    list.push_back({padding, std::string_view(filler).substr(0, gap)});
    list.push_back({name, contents});
    position += gap + contents.size();
  }
  return write_zip(list);
}

std::string_view bytes_of(const Storage& storage) {
  return {reinterpret_cast<const char*>(storage.data()), storage.size()};
}

class Mapping : public testing::Test {
 protected:
  Mapping() {
    for (size_t index = 0; weight.size() < 3 * MappedFile::smallest_mapped; ++index) {
      weight += std::to_string(index);
    }
  }

  ~Mapping() override { std::ranges::for_each(descriptors, close); }

  /// The path of a file in memory, which with these seals nobody can ever write.
  std::string sealed(const std::string& contents, int seals = F_SEAL_WRITE | F_SEAL_SHRINK) {
    const int descriptor = descriptors.emplace_back(memfd_create("weights", MFD_ALLOW_SEALING));
    EXPECT_EQ(write(descriptor, contents.data(), contents.size()), std::ssize(contents));
    EXPECT_EQ(fcntl(descriptor, F_ADD_SEALS, seals), 0);
    return fmt::format("/proc/self/fd/{}", descriptor);
  }

  std::string archive(size_t offset = 0) const { return aligned_zip({{"weight", weight}}, offset); }

  static Ref<Storage> load(const std::string& path, bool may_map = true) {
    return ZipReader(path, may_map).read_storage("weight");
  }

  void expect_copy(const Ref<Storage>& storage) const {
    EXPECT_FALSE(storage->is_borrowed());
    EXPECT_TRUE(bytes_of(*storage) == weight);
  }

  ScratchFolder folder;
  std::string weight;
  std::vector<int> descriptors;
};

TEST_F(Mapping, LeavesALargeAlignedMemberInAFileThatCannotChange) {
  const std::string path = sealed(archive());
  Ref<Storage> storage = load(path);
  EXPECT_TRUE(storage->is_borrowed());
  EXPECT_TRUE(bytes_of(*storage) == weight);
  storage->data()[0] = std::byte{'!'};
  EXPECT_TRUE(bytes_of(*load(path)) == weight);

  EXPECT_THAT(read_file("/proc/self/maps"), HasSubstr("memfd:weights"));
  storage = nullptr;
  EXPECT_THAT(read_file("/proc/self/maps"), testing::Not(HasSubstr("memfd:weights")));
}

TEST_F(Mapping, CopiesWhatItCannotOrMayNotMap) {
  expect_copy(load(sealed(archive()), /*may_map=*/false));
  expect_copy(load(sealed(archive(4))));
  expect_copy(load(sealed(archive(), F_SEAL_SHRINK)));
  expect_copy(load(sealed(archive(), F_SEAL_WRITE)));
  const std::string bytes = archive();
  expect_copy(ZipReader(std::as_bytes(std::span(bytes))).read_storage("weight"));
}

TEST_F(Mapping, CopiesFromAnOrdinaryFileWhateverItsPermissions) {
  const std::string path = folder.write("model.pt", archive());
  std::filesystem::permissions(path, std::filesystem::perms::owner_read);
  const Ref<Storage> storage = load(path);
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  folder.write("model.pt", aligned_zip({{"weight", std::string(weight.size(), 'x')}}));
  expect_copy(storage);
  std::filesystem::resize_file(path, 0);
  expect_copy(storage);
}

TEST_F(Mapping, NoticesDamageAndAWriteWhileLoading) {
  std::string bytes = archive();
  const std::string path = folder.write("model.pt", bytes);
  std::filesystem::last_write_time(
      path, std::filesystem::last_write_time(path) - std::chrono::minutes(1));
  const ZipReader zip(path);
  zip.check_unchanged();
  bytes.at(bytes.size() / 2) ^= 1;
  folder.write("model.pt", bytes);
  EXPECT_THAT([&] { zip.check_unchanged(); }, ThrowsMessage<Error>(HasSubstr("written to")));
  for (const std::string& damaged : {path, sealed(bytes)})
    EXPECT_THAT([&] { load(damaged); }, ThrowsMessage<Error>(HasSubstr("weight is damaged")));
}

TEST_F(Mapping, MapsTheWeightsOfAModel) {
  Members members = read_members(fixture("models/gated_mlp/model.pt"));
  for (auto& [name, contents] : members) {
    if (name.starts_with("data/")) contents.resize(MappedFile::smallest_mapped);
  }
  const std::string path = sealed(aligned_zip(members));
  for (const bool maps : {true, false}) {
    const auto program = load_program(path, evaluate_graph, maps);
    std::vector<bool> are_mapped;
    for_each_tensor(program->self(), [&](const Tensor& tensor) {
      are_mapped.push_back(tensor.storage()->is_borrowed());
    });
    EXPECT_THAT(are_mapped, testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(maps)));
  }
}

}  // namespace
}  // namespace relight
