// Weights that stay in their file, and what may happen to that file.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/frontend/program.h"
#include "interpreter/interpreter.h"
#include "runtime/cuda/transfer.h"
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

  void SetUp() override {
    path = folder.write("model.pt", aligned_zip({{"weight", weight}}));
    std::FILE* file = std::fopen(path.c_str(), "r");
    const bool has_leases = MappedFile(fileno(file)).can_map(weight.size());
    std::fclose(file);
    if (!has_leases) GTEST_SKIP() << "the temporary folder's file system has no leases";
  }

  Ref<Storage> load(bool may_map = true) const {
    return ZipReader(path, may_map).read_storage("weight");
  }

  void expect_copy(const Ref<Storage>& storage) const {
    EXPECT_FALSE(is_mapped(*storage));
    EXPECT_TRUE(bytes_of(*storage) == weight);
  }

  ScratchFolder folder;
  std::string weight;
  std::string path;
};

TEST_F(Mapping, LeavesALargeAlignedMemberInItsFile) {
  const Ref<Storage> storage = load();
  std::filesystem::remove(path);
  EXPECT_TRUE(is_mapped(*storage));
  EXPECT_TRUE(bytes_of(*storage) == weight);
}

TEST_F(Mapping, CopiesWhatItCannotOrMayNotMap) {
  expect_copy(load(/*may_map=*/false));
  const std::string bytes = read_file(path);
  expect_copy(ZipReader(std::as_bytes(std::span(bytes))).read_storage("weight"));
  {
    const std::ofstream writer(path, std::ios::app);
    expect_copy(load());
  }
  folder.write("model.pt", aligned_zip({{"weight", weight}}, 4));
  expect_copy(load());
}

TEST_F(Mapping, SurvivesItsFileBeingOverwrittenOrTruncated) {
  const std::array overwritten = {load(), load()};
  folder.write("model.pt", aligned_zip({{"weight", std::string(weight.size(), 'x')}}));
  for (const Ref<Storage>& storage : overwritten) expect_copy(storage);

  weight.assign(weight.size(), 'x');
  const Ref<Storage> truncated = load();
  EXPECT_TRUE(is_mapped(*truncated));
  std::filesystem::resize_file(path, 0);
  expect_copy(truncated);
}

TEST_F(Mapping, CopiesAWeightBeforeItIsWritten) {
  const Ref<Storage> storage = load();
  const std::byte* address = storage->data();
  storage->constancy().begin();
  end_constancy(*storage);
  expect_copy(storage);
  EXPECT_EQ(storage->data(), address);
  storage->data()[0] = std::byte{'!'};
  EXPECT_TRUE(bytes_of(*load()) == weight);
}

TEST_F(Mapping, GivesAForkedChildWeightsOfItsOwn) {
  Ref<Storage> storage = load();
  const pid_t child = fork();
  if (child == 0) {
    std::filesystem::resize_file(path, 0);
    const bool is_intact = bytes_of(*storage) == weight;
    storage = nullptr;
    _exit(is_intact ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  expect_copy(storage);
}

TEST_F(Mapping, NoticesDamageAndAWriteWhileLoading) {
  std::string bytes = read_file(path);
  {
    const ZipReader zip(path, /*may_map=*/true);
    zip.check_unchanged();
    bytes.at(bytes.size() / 2) ^= 1;
    folder.write("model.pt", bytes);
    EXPECT_THAT([&] { zip.check_unchanged(); }, ThrowsMessage<Error>(HasSubstr("written to")));
  }
  EXPECT_THAT([&] { load(); }, ThrowsMessage<Error>(HasSubstr("weight is damaged")));
}

TEST_F(Mapping, LeavesNoThreadDescriptorOrPagesBehind) {
  const auto count = [](const char* listing) {
    return std::distance(std::filesystem::directory_iterator(listing), {});
  };
  const auto descriptors = count("/proc/self/fd");
  const auto threads = count("/proc/self/task");
  for (int round = 0; round < 20; ++round) load();
  EXPECT_EQ(count("/proc/self/fd"), descriptors);
  // The last one to be joined may still be listed.
  EXPECT_LE(count("/proc/self/task"), threads + 1);
  EXPECT_THAT(read_file("/proc/self/maps"), testing::Not(HasSubstr(path)));
}

TEST_F(Mapping, MapsTheWeightsOfAModel) {
  Members members = read_members(fixture("models/gated_mlp/model.pt"));
  for (auto& [name, contents] : members) {
    if (name.starts_with("data/")) contents.resize(MappedFile::smallest_mapped);
  }
  folder.write("model.pt", aligned_zip(members));
  for (const bool maps : {true, false}) {
    const auto program = load_program(path, evaluate_graph, maps);
    std::vector<bool> are_mapped;
    for_each_tensor(program->self(), [&](const Tensor& tensor) {
      are_mapped.push_back(is_mapped(*tensor.storage()));
    });
    EXPECT_THAT(are_mapped, testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(maps)));
  }
}

}  // namespace
}  // namespace relight
