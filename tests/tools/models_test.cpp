// Whole archives through the command, against the results that PyTorch gave.

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "runtime/tensor_copy.h"
#include "runtime/value_text.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::HasSubstr;

const auto models = testing::Values("gated_mlp", "frozen", "traced", "stream", "lstm", "conv_net",
                                    "loops_and_lists", "restored", "dead_branch");

const std::map<std::string, Words> modes = {
    {"interpreter", {"--jit", "off"}},
    {"default", {}},
    {"optimized", {"--jit", "blocking", "--hot-after", "2"}},
    {"bailouts_1", {"--jit", "blocking", "--hot-after", "2", "--fail-guard-every", "1"}},
    {"bailouts_7", {"--jit", "blocking", "--hot-after", "2", "--fail-guard-every", "7"}},
};

void expect_close(const Tensor& got, const Tensor& want) {
  ASSERT_EQ(got.dtype(), want.dtype());
  ASSERT_EQ(sizes_text(got.sizes()), sizes_text(want.sizes()));
  const Tensor got_elements = converted(contiguous(got), DType::float64);
  const Tensor want_elements = converted(contiguous(want), DType::float64);
  for (int64_t index = 0; index < want.numel(); ++index) {
    const double expected = want_elements.data<double>()[index];
    ASSERT_NEAR(got_elements.data<double>()[index], expected, 1e-5 + 1e-4 * std::abs(expected));
  }
}

void expect_close(const Value& got, const Value& want);

void expect_close(const std::vector<Value>& got, const std::vector<Value>& want) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t index = 0; index < want.size(); ++index) {
    SCOPED_TRACE(index);
    expect_close(got[index], want[index]);
  }
}

void expect_close(const Dict& got, const Dict& want) {
  ASSERT_EQ(got.entries().size(), want.entries().size());
  for (size_t index = 0; index < want.entries().size(); ++index) {
    const auto& [key, value] = want.entries()[index];
    expect_close(got.entries()[index].first, key);
    // The wording of an error is relight's own.
    if (key.as_string() != "error") expect_close(got.entries()[index].second, value);
  }
}

void expect_close(const Value& got, const Value& want) {
  ASSERT_EQ(got.tag(), want.tag()) << to_text(got);
  switch (want.tag()) {
    case Value::Tag::tensor:
      return expect_close(got.as_tensor(), want.as_tensor());
    case Value::Tag::tuple:
      return expect_close(got.as_tuple(), want.as_tuple());
    case Value::Tag::list:
      return expect_close(got.as_list().items, want.as_list().items);
    case Value::Tag::dict:
      return expect_close(got.as_dict(), want.as_dict());
    default:
      EXPECT_EQ(to_text(got), to_text(want));
  }
}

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
    if (name.ends_with(".py")) targets.push_back(name);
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

INSTANTIATE_TEST_SUITE_P(Fixtures, Model, models, [](const auto& test) { return test.param; });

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
