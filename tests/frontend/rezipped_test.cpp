// Archives that a zip tool wrote, not PyTorch.

#include <gmock/gmock.h>
#include <zip.h>

#include "compiler/frontend/archive/saved_value.h"
#include "compiler/frontend/program.h"
#include "tests/support/files.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Rezipped : public testing::Test {
 protected:
  /// Compresses the members, under exactly these names. Returns the path.
  std::string deflated(const Members& members) const {
    const std::string path = folder_.path("mon modèle (copie).pt");
    zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
    for (const auto& [name, contents] : members) {
      zip_file_add(archive, name.c_str(),
                   zip_source_buffer(archive, contents.data(), contents.size(), 0), 0);
    }
    EXPECT_EQ(zip_close(archive), 0);
    return path;
  }

  static Members within(const std::string& folder, const Members& members, char separator = '/') {
    Members moved;
    for (const auto& [name, contents] : members) {
      std::string path = folder + name;
      std::ranges::replace(path, '/', separator);
      moved[path] = contents;
    }
    return moved;
  }

  ScratchFolder folder_;
};

TEST_F(Rezipped, HaveTheSameMembersHoweverTheyAreLaidOut) {
  for (const char* model : {"models/stream/model.pt", "exported/layers/model.pt2"}) {
    const Members clean = read_members(fixture(model));
    Members from_a_mac = within("model/", clean);
    from_a_mac["__MACOSX/model/._data.pkl"] = "forks";
    from_a_mac[".DS_Store"] = "icons";
    for (const Members& members : {clean, from_a_mac, within("Bureau/modèle 2/", clean),
                                   within("model/", clean, '\\'), within("", clean, '\\')}) {
      const std::string path = deflated(members);
      EXPECT_EQ(read_members(path), clean) << members.begin()->first;
      EXPECT_THAT(load_program(path, nullptr)->method_names(), testing::Contains("forward"));
    }
  }
}

TEST_F(Rezipped, AreRefusedIfAPickleSwells) {
  const std::string path = deflated({{"a/data.pkl", std::string(8 << 20, 'N')}});
  EXPECT_THAT([&] { ZipReader{path}; },
              ThrowsMessage<Error>(HasSubstr("code and pickles would unpack to more than")));
}

TEST_F(Rezipped, AreRefusedIfAPickleHasTooManyValues) {
  const std::string path = deflated({{"a/data.pkl", std::string(1'100'000, 'N')}});
  EXPECT_THAT([&] { load_value(path); }, ThrowsMessage<Error>(HasSubstr("too many values")));
}

TEST_F(Rezipped, AreRefusedIfTheirMembersSwellTogether) {
  std::string file = read_file(deflated({{"a/data/0", "0"}, {"a/data/1", "1"}}));
  // Each entry of the index states its member's size, which here becomes 192 MiB.
  for (size_t entry = 0; (entry = file.find("PK\1\2", entry + 1)) != std::string::npos;) {
    file[entry + 27] = 12;
  }
  EXPECT_THAT([&] { ZipReader{std::as_bytes(std::span(file))}; },
              ThrowsMessage<Error>(HasSubstr("members would unpack to more than")));
}

}  // namespace
}  // namespace relight
