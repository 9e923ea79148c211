// Whole archives through the command, against the results that PyTorch gave.

#include <algorithm>
#include <random>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "tests/support/closeness.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::HasSubstr;

const std::map<std::string, Words> modes = {
    {"interpreter", {"--jit", "off"}},
    {"default", {}},
    {"optimized", {"--jit", "blocking", "--hot-after", "2"}},
    {"bailouts_1", {"--jit", "blocking", "--hot-after", "2", "--fail-guard-every", "1"}},
    {"bailouts_7", {"--jit", "blocking", "--hot-after", "2", "--fail-guard-every", "7"}},
};

bool is_failure(const Value& result) {
  return result.is(Value::Tag::dict) && result.as_dict().find("error") != nullptr;
}

class Model : public CommandFixture, public testing::WithParamInterface<const char*> {
 protected:
  static std::string file(const std::string& name) {
    return fixture(fmt::format("models/{}/{}", GetParam(), name));
  }

  Finished run(const std::string& model, Words words) const {
    words.insert(words.begin(), {"run", model, "--calls", file("calls.pt"), "--out",
                                 folder().path("out.pt"), "--stats", folder().path("stats.json")});
    return relight(words);
  }
};

TEST_P(Model, GivesPyTorchsResultsInEveryMode) {
  const Value expected = load_value(file("expected.pt"));
  const int status = std::ranges::any_of(expected.as_list().items, is_failure) ? 1 : 0;
  for (const auto& [mode, words] : modes) {
    SCOPED_TRACE(mode);
    const Finished finished = run(file("model.pt"), words);
    ASSERT_EQ(finished.status, status) << finished.err;
    expect_close(load_value(folder().path("out.pt")), expected);
  }
}

TEST_P(Model, EntersAndLeavesOptimizedCode) {
  run(file("model.pt"), modes.at("bailouts_1"));
  EXPECT_THAT(read_file(folder().path("stats.json")),
              testing::ContainsRegex(R"("optimized":true,"bailouts":[1-9])"));
}

TEST_P(Model, RunsOrIsRefusedWithACorruptedMember) {
  const Members original = read_members(file("model.pt"));
  Words targets = {"data.pkl", "data.pkl", "constants.pkl"};
  for (const auto& [name, contents] : original) {
    if (name.ends_with(".py") && !contents.empty()) targets.push_back(name);
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 30; ++trial) {
    Members members = original;
    std::string& contents = members.at(targets[random() % targets.size()]);
    // A byte from nearby is likelier than a random one to get past the first check.
    const char byte = contents[random() % contents.size()];
    contents[random() % contents.size()] = byte;
    const Finished finished = run(folder().write("model.pt", zipped(members)), {"--jit", "off"});
    ASSERT_THAT(finished.status, testing::AnyOf(0, 1, 2)) << trial << ": " << finished.err;
    EXPECT_EQ(finished.err.empty(), finished.status == 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Model, testing::ValuesIn(fixture_models),
                         [](const auto& test) { return test.param; });

using Archives = CommandFixture;

TEST_F(Archives, FailOnAMissingOperatorOnlyWhenItIsReached) {
  const Finished finished = relight(
      {"run", fixture("models/dead_branch/model.pt"), "f32[0]", "True", "then", "f32[0]", "False"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, testing::AllOf(HasSubstr("to_mkldnn"), HasSubstr("__torch__.py:")));
  EXPECT_EQ(finished.out, "f32[0]\n");
}

TEST_F(Archives, OfferTheirOtherMethods) {
  const std::string model = fixture("models/stream/model.pt");
  EXPECT_EQ(relight({"run", model, "--method", "chunks_seen"}).out, "0\n");
  EXPECT_THAT(refusal({"run", model, "--method", "absent"}),
              testing::AllOf(HasSubstr("absent"), HasSubstr("chunks_seen")));
}

TEST_F(Archives, RunOrAreRefusedWithACorruptedContainer) {
  const std::string original = read_file(fixture("models/gated_mlp/model.pt"));
  const Words call = {"run", folder().write("model.pt", original), "f32[1,6]", "--jit", "off"};
  const std::string answer = relight(call).out;
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    std::string bytes = original;
    bytes[random() % bytes.size()] ^= static_cast<char>(1 << (random() % 8));
    folder().write("model.pt", bytes);
    const Finished finished = relight(call);
    EXPECT_TRUE(finished.status == 2 || finished.out == answer) << trial << ": " << finished.err;
  }
}

}  // namespace
}  // namespace relight
