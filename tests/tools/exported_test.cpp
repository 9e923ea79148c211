// Archives of torch.export through the command. tests/fixtures/write_exported.py wrote them.

#include <algorithm>
#include <random>

#include "compiler/frontend/archive/saved_value.h"
#include "compiler/frontend/export/weights.h"
#include "runtime/containers.h"
#include "tests/support/closeness.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::HasSubstr;

const std::string graph_member = "models/model.json";

std::string file_of(std::string_view model, std::string_view name = "model.pt2") {
  return fixture(fmt::format("exported/{}/{}", model, name));
}

class ExportedModel : public CommandFixture, public testing::WithParamInterface<const char*> {
 protected:
  Finished run(const std::string& model, Words words) const {
    words.insert(words.begin(), {"run", model, "--calls", file_of(GetParam(), "calls.pt"), "--out",
                                 folder().path("out.pt"), "--stats", folder().path("stats.json")});
    return relight(words);
  }
};

TEST_P(ExportedModel, GivesPyTorchsResultsInBothTiers) {
  const Value expected = load_value(file_of(GetParam(), "expected.pt"));
  for (const Words& mode : {Words{"--jit", "off"},
                            {"--jit", "blocking", "--fail-guard-every", "3"},
                            {"--jit", "blocking", "--verify"}}) {
    SCOPED_TRACE(mode.back());
    const Finished finished = run(file_of(GetParam()), mode);
    ASSERT_THAT(finished.status, testing::AnyOf(0, 1)) << finished.err;
    expect_close(load_value(folder().path("out.pt")), expected);
  }
  EXPECT_THAT(read_file(folder().path("stats.json")),
              HasSubstr(R"("optimized":true,"bailouts":0)"));
}

TEST_P(ExportedModel, RunsOrIsRefusedWithACorruptedGraph) {
  const Members original = read_members(file_of(GetParam()));
  std::mt19937 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    Members members = original;
    std::string& text = members.at(graph_member);
    // A letter or a digit in the place of another leaves the JSON valid.
    const auto is_word = [](unsigned char letter) { return std::isalnum(letter) != 0; };
    const auto pick = [&] {
      return std::find_if(text.begin() + static_cast<int>(random() % (text.size() / 4 * 3)),
                          text.end(), is_word);
    };
    const char letter = *pick();
    *pick() = letter;
    const Finished finished = run(folder().write("model.pt2", zipped(members)), {"--jit", "off"});
    ASSERT_THAT(finished.status, testing::AnyOf(0, 1, 2)) << trial << ": " << finished.err;
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, ExportedModel,
                         testing::Values("layers", "layers_decomposed", "control", "stateful",
                                         "stateful_decomposed", "nested", "sized", "strided",
                                         "scaled", "effects", "keyed"),
                         [](const auto& test) { return test.param; });

class ExportedArchive : public CommandFixture {
 protected:
  /// The message of a call that must fail.
  std::string failure(const std::string& model, Words words) const {
    words.insert(words.begin(), {"run", model});
    const Finished finished = relight(words);
    EXPECT_EQ(finished.status, 1) << finished.err;
    return finished.err;
  }

  /// A copy of `layers` with the first `old_part` of a member replaced.
  std::string edited(const std::string& member, std::string_view old_part,
                     std::string_view new_part) const {
    Members members = read_members(file_of("layers"));
    std::string& text = members.at(member);
    text.replace(text.find(old_part), old_part.size(), new_part);
    return folder().write("model.pt2", zipped(members));
  }
};

TEST_F(ExportedArchive, SaysWhichAssumptionACallBreaks) {
  const std::string layers = file_of("layers");
  EXPECT_THAT(failure(layers, {"f32[4]"}), HasSubstr("the rank of x must be 2, but is 1"));
  EXPECT_THAT(failure(layers, {"f32[2,5]"}), HasSubstr("x.size(1) must be 4, but is 5"));
  EXPECT_THAT(failure(layers, {"f32[9,4]"}), HasSubstr("x.size(0) must be at most 8, but is 9"));

  const std::string sized = file_of("sized");
  EXPECT_THAT(failure(sized, {"(f32[9], f32[3])", "i64[]", "f32[3]"}),
              HasSubstr("ends.last.size(0) must be ((ends.first.size(0) - 1) // 2), but is 3"));
  EXPECT_THAT(failure(sized, {"(f32[9], f32[4])", "i64[]", "f32[20]"}),
              HasSubstr("exported only for free.size()[0] <"));

  const std::string nested = file_of("nested");
  const std::string pair = "[f32[3,2], f32[3,2]]";
  const std::string named = R"({"text": "größe", "scale": f32[2], "shifts": (f32[2],)})";
  EXPECT_THAT(failure(nested, {"[f32[3,2]]", named, "4"}),
              HasSubstr("pair must have the length 2"));
  EXPECT_THAT(failure(nested, {pair, R"({"scale": f32[2]})", "4"}),
              HasSubstr("named must have the keys ['scale', 'shifts', 'text']"));
  EXPECT_THAT(failure(nested, {pair, R"({"text": "", "scale": 2, "shifts": ()})", "4"}),
              HasSubstr("named['scale'] must be of type Tensor"));
  EXPECT_THAT(failure(nested, {pair, named, "5"}), HasSubstr("count must be 4, but is 5"));
}

TEST_F(ExportedArchive, NamesWhatItCannotRunWhenACallReachesIt) {
  const auto failure_with = [&](std::string_view old_part, std::string_view new_part) {
    return failure(edited(graph_member, old_part, new_part), {"f32[2,4]"});
  };
  EXPECT_THAT(failure_with("aten.relu.", "mine.gate."), HasSubstr("no operator mine::gate"));
  EXPECT_THAT(failure_with("wrap_with_autocast", "flex_attention"), HasSubstr("flex_attention"));
  EXPECT_THAT(failure_with(R"("_operator.mul")", R"("a\nb")"), HasSubstr("no operator a\nb"));
}

TEST_F(ExportedArchive, IsRefusedWithTheCause) {
  const std::string weights = "data/weights/model_weights_config.json";
  const std::string deep(1000, '[');
  const std::vector<std::array<std::string, 4>> faults = {
      {graph_member, "{", "?", "models/model.json is not valid JSON"},
      {graph_member, "{", deep, "nested too deeply"},
      {graph_member, R"("major": 8)", R"("major": 9)", "version 9"},
      {graph_member, R"("nodes")", R"("knots")", "'graph' has no 'nodes'"},
      {graph_member, R"("name": "x")", R"("name": 1)", "expected a string at 'name'"},
      {graph_member, R"("name": "softmax"})", R"("name": "y"})", "'softmax' is used but not"},
      {weights, "up.bias", "other", "no tensor 'up.bias'"},
      {weights, "weight_0", "absent", "no data/weights/absent"},
      {weights, R"("use_pickle": false)", R"("use_pickle": true)",
       "not a file that torch.save wrote"},
      {weights, R"("dtype": 7)", R"("dtype": 29)", "lacks the dtype float8_e4m3fn"},
      {graph_member, R"("major": 8)", R"("major": 7)", "export the model again"},
      {weights, R"({"as_int": 4})", R"({"as_int": 400})", "storage"},
  };
  for (const auto& [member, old_part, new_part, cause] : faults) {
    EXPECT_THAT(refusal({"run", edited(member, old_part, new_part), "f32[2,4]"}), HasSubstr(cause));
  }
}

/// `layers` with its weights in pickles under these names, as older files have them.
Members with_pickled_weights(const std::string& weights, const std::string& constants) {
  const Ref<Dict> tensors = make_ref<Dict>();
  for (const auto& [name, tensor] : exported::read_weights(ZipReader(file_of("layers")), "model"))
    tensors->set(name, tensor);
  return {{weights, save_value(tensors)}, {constants, ""}};
}

TEST_F(ExportedArchive, LoadsAsOlderVersionsOfPyTorchWroteIt) {
  const std::string graph = read_members(file_of("layers")).at(graph_member);
  Members of_2_8 = with_pickled_weights("data/weights/model.pt", "data/constants/model.pt");
  of_2_8.insert({{graph_member, graph}, {"archive_format", "pt2"}, {"extra/note.txt", "kept"}});

  Members of_2_6 = with_pickled_weights("serialized_state_dict.pt", "serialized_constants.pt");
  std::string without_kinds = graph;
  for (size_t at = 0; (at = without_kinds.find(R"("kind")", at)) != std::string::npos;)
    without_kinds[++at] = '_';
  const std::string_view infinity = R"("-Infinity")";
  without_kinds.replace(without_kinds.find(infinity), infinity.size(), "-Infinity");
  of_2_6.insert(
      {{"serialized_exported_program.json", without_kinds}, {"extra_files/note.txt", "kept"}});

  for (const Members& members : {of_2_8, of_2_6}) {
    const std::string model = folder().write("old.pt2", zipped(members));
    relight(
        {"run", model, "--calls", file_of("layers", "calls.pt"), "--out", folder().path("out")});
    expect_close(load_value(folder().path("out")), load_value(file_of("layers", "expected.pt")));
    EXPECT_THAT(relight({"inspect", model, "--extra", "note.txt"}).out, HasSubstr("kept"));
  }
}

TEST_F(ExportedArchive, HasAMethodForEachProgram) {
  for (const std::string first : {"model", "encode"}) {
    Members package = {{"archive_format", "pt2"}};
    for (const auto& [name, source] : {std::pair{first, "layers"}, {"decode", "effects"}}) {
      for (const auto& [member, contents] : read_members(file_of(source))) {
        const size_t at = member.rfind("/model");
        const bool is_named = at != std::string::npos;
        package[is_named ? std::string(member).replace(at + 1, 5, name) : member] = contents;
      }
    }
    const std::string model = folder().write("package.pt2", zipped(package));
    const std::string first_method = first == "model" ? "forward" : first;
    for (const auto& [method, source] :
         {std::pair{first_method, "layers"}, {"decode", "effects"}}) {
      relight({"run", model, "--method", method, "--calls", file_of(source, "calls.pt"), "--out",
               folder().path("out")});
      expect_close(load_value(folder().path("out")), load_value(file_of(source, "expected.pt")));
    }
  }
}

TEST_F(ExportedArchive, KeepsTheNamesOfParametersThatAreBuiltinsToo) {
  EXPECT_THAT(relight({"inspect", file_of("keyed")}).out,
              HasSubstr("forward(max: Dict(float, Tensor), len: Tensor)"));
}

}  // namespace
}  // namespace relight
