#include <gmock/gmock.h>

#include "compiler/frontend/program.h"
#include "runtime/containers.h"
#include "runtime/value_text.h"
#include "tests/support/files.h"

namespace relight {
namespace {

using namespace std::string_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using testing::UnorderedElementsAre;

/// Leaves an object's attributes unset.
Value evaluate_nothing(const Graph& /*graph*/, const std::vector<Value>& /*arguments*/) {
  return {};
}

std::string refusal(const std::string& path) {
  try {
    load_program(path, evaluate_nothing);
    return "loaded";
  } catch (const Error& error) {
    return error.what();
  }
}

std::string refusal_of_bytes(std::string_view bytes) {
  const ScratchFolder folder;
  return refusal(folder.write("model.pt", bytes));
}

/// Of the streaming model, with the first `from` in one of its members replaced.
std::string refusal_of_edit(const std::string& member, const std::string& from,
                            const std::string& to) {
  Members members = read_members(fixture("models/stream/model.pt"));
  std::string& contents = members.at(member);
  contents.replace(contents.find(from), from.size(), to);
  return refusal_of_bytes(zipped(members));
}

const Value& attribute(const Value& object, std::string_view name) {
  return object.as_object().get(object.as_object().type()->find_field(name).value());
}

TEST(Archive, LoadsAModuleWithConstantWeights) {
  const auto program = load_program(fixture("models/stream/model.pt"), evaluate_nothing);
  EXPECT_THAT(program->method_names(), UnorderedElementsAre("forward", "chunks_seen"));
  EXPECT_EQ(attribute(program->self(), "chunks").as_int(), 0);
  const Tensor& weight = attribute(attribute(program->self(), "filter"), "weight").as_tensor();
  EXPECT_THAT(weight.sizes(), testing::ElementsAre(2, 1, 3));
  EXPECT_TRUE(weight.storage()->constancy().holds());
}

TEST(Archive, CompilesAfterItsFileIsGone) {
  const ScratchFolder folder;
  const std::string path = folder.write("any name", read_file(fixture("models/frozen/model.pt")));
  const auto program = load_program(path, evaluate_nothing);
  std::filesystem::resize_file(path, 0);
  EXPECT_EQ(program->compile("forward").signature.arguments.at(0).name, "x");
}

TEST(Archive, ChecksAttributesAgainstTheirClass) {
  const std::string source = "code/__torch__.py";
  EXPECT_THAT(refusal_of_edit(source, "chunks : int", "chunks : Tensor"),
              HasSubstr("'chunks' of __torch__.Stream is declared as Tensor, but holds int"));
  EXPECT_THAT(refusal_of_edit(source, "chunks : int", "chunks : int\n  extra : int"),
              HasSubstr("'extra' of __torch__.Stream is declared as int, but holds None"));
  EXPECT_THAT(refusal_of_edit("data.pkl", "chunks", "chinks"), HasSubstr("no attribute 'chinks'"));
  EXPECT_THAT(refusal_of_edit("data.pkl", "Stream", "Brook"),
              HasSubstr("no class __torch__.Brook"));
}

TEST(Archive, ChecksWhatSetStateLeaves) {
  EXPECT_THAT(refusal(fixture("models/restored/model.pt")),
              HasSubstr("of __torch__.Restored is declared as"));
}

TEST(Archive, RefusesAModuleWithoutItsState) {
  Members members = read_members(fixture("models/stream/model.pt"));
  members["data.pkl"] = "c__torch__\nStream\n)\x81.";
  EXPECT_THAT(refusal_of_bytes(zipped(members)), HasSubstr("before it has its attributes"));
  members["data.pkl"] = "N.";
  EXPECT_THAT(refusal_of_bytes(zipped(members)), HasSubstr("holds no module"));
}

TEST(Archive, ReadsTheOtherByteOrder) {
  const std::string path = fixture("models/stream/model.pt");
  Members members = read_members(path);
  members["byteorder"] = "big";
  for (auto& [name, bytes] : members) {
    if (!name.starts_with("data/")) continue;
    for (auto element = bytes.begin(); element != bytes.end(); element += sizeof(float))
      std::reverse(element, element + sizeof(float));
  }
  const auto weight_in = [](const std::string& file) {
    return to_text(
        attribute(attribute(load_program(file, evaluate_nothing)->self(), "filter"), "weight"));
  };
  EXPECT_EQ(weight_in(ScratchFolder().write("big.pt", zipped(members))), weight_in(path));
  EXPECT_THAT(refusal_of_edit("byteorder", "little", "middle"), HasSubstr("byte order"));
}

TEST(Archive, NoticesADamagedWeight) {
  const std::string path = fixture("models/gated_mlp/model.pt");
  std::string bytes = read_file(path);
  bytes.at(bytes.find(read_members(path).at("data/0"))) ^= 1;
  EXPECT_THAT(refusal_of_bytes(bytes), HasSubstr("data/0 is damaged"));
}

TEST(Archive, NoticesThatItIsCutShort) {
  const std::string bytes = read_file(fixture("models/gated_mlp/model.pt"));
  for (size_t size = 4; size < bytes.size(); size += 97) {
    EXPECT_THAT(refusal_of_bytes(bytes.substr(0, size)), HasSubstr("cut short")) << size;
  }
}

TEST(Archive, NamesWhatANearMissIs) {
  const std::vector<std::pair<std::string, std::string>> near_misses = {
      {read_file(fixture("values/state_dict.pt")), "torch.jit.script(model)"},
      {read_file(fixture("values/state_dict.pt")), "state dict"},
      {read_file(fixture("values/pickled_module.pt")), "pickled module"},
      {read_file(fixture("values/before_zip.pt")), "plain pickle"},
      {read_file(fixture("values/rows.npy")), "unknown format"},
      {zipped({{"archive_format", "pt2"}}), "torch.export"},
      {zipped({{"model.json", "{}"}}), "PyTorch 1.2"},
      {zipped({{"notes.txt", ""}}), "zip file of something else"},
      {"\x1F\x8B\x08\0"s, "gzip file; if there is a model inside, unpack it"},
      {"\x08\x09\x12\x07pytorch", "ONNX"},
      {"\x02\0\0\0\0\0\0\0{\"weight\""s, "safetensors"},
      {"\x1C\0\0\0PTMF"s, "flatbuffer"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS"},
      {"\n\n<!DOCTYPE html>", "web page"},
      {"\xFF\xFE#\0"s, "UTF-16"},
      {"# A comment.\rdef forward():\r  return 1\r", "CR alone"},
      {"", "empty"},
  };
  for (const auto& [bytes, cause] : near_misses) {
    EXPECT_THAT(refusal_of_bytes(bytes), HasSubstr(cause));
  }
}

TEST(Archive, NamesAPathThatIsNoFile) {
  const ScratchFolder folder;
  EXPECT_THAT(refusal(folder.path()), AllOf(StartsWith(folder.path()), HasSubstr("a folder")));
  EXPECT_EQ(refusal(folder.path("absent")), folder.path("absent") + ": No such file or directory");
}

}  // namespace
}  // namespace relight
