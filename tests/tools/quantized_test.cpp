// Quantized and mixed-precision archives through the command. tests/fixtures/write_quantized.py
// wrote them.

#include <random>

#include "compiler/frontend/archive/saved_value.h"
#include "tests/support/closeness.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::HasSubstr;

class QuantizedModel : public CommandFixture, public testing::WithParamInterface<const char*> {
 protected:
  static std::string file(std::string_view name) {
    return fixture(fmt::format("quantized/{}/{}", GetParam(), name));
  }

  Finished run(const std::string& model, Words words) const {
    words.insert(words.begin(), {"run", model, "--calls", file("calls.pt"), "--out",
                                 folder().path("out.pt"), "--stats", folder().path("stats.json")});
    return relight(words);
  }
};

TEST_P(QuantizedModel, GivesPyTorchsResultsInBothTiers) {
  const std::vector<Value> expected = load_value(file("expected.pt")).as_tuple();
  for (const Words& mode : {Words{"--jit", "off"},
                            {"--jit", "blocking", "--fail-guard-every", "5"},
                            {"--jit", "blocking", "--verify"}}) {
    SCOPED_TRACE(mode.back());
    const Finished finished = run(file("model.pt"), mode);
    ASSERT_EQ(finished.status, 0) << finished.err;
    expect_close(load_value(folder().path("out.pt")), expected[0], expected[1].as_float());
  }
  EXPECT_THAT(read_file(folder().path("stats.json")),
              HasSubstr(R"("optimized":true,"bailouts":0)"));
}

TEST_P(QuantizedModel, RunsOrIsRefusedWithCorruptedWeights) {
  const Members original = read_members(file("model.pt"));
  Words targets;
  for (const auto& [name, contents] : original) {
    if (!contents.empty() && (name.ends_with(".pkl") || name.starts_with("data/weights/")))
      targets.push_back(name);
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 8; ++trial) {
    Members members = original;
    std::string& contents = members.at(targets[random() % targets.size()]);
    const char byte = contents[random() % contents.size()];
    contents[random() % contents.size()] = byte;
    const Finished finished = run(folder().write("model.pt", zipped(members)), {"--jit", "off"});
    ASSERT_THAT(finished.status, testing::AnyOf(0, 1, 2)) << trial << ": " << finished.err;
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, QuantizedModel,
                         testing::Values("qnnpack", "x86_frozen", "decomposed", "recurrent_int8",
                                         "recurrent_float16", "tables", "torchao_weights",
                                         "torchao_dynamic", "torchao_groups", "autocast_script",
                                         "autocast_exported", "regions"),
                         [](const auto& test) { return test.param; });

using QuantizedArchives = CommandFixture;

TEST_F(QuantizedArchives, MultiplyIntegersWhereAnExportDequantizesBothOperands) {
  const auto baseline = [&](std::string_view name) {
    const std::string folder = fixture(fmt::format("quantized/{}/", name));
    return relight(
               {"opt", folder + "model.pt", "--calls", folder + "calls.pt", "--after", "baseline"})
        .out;
  };
  EXPECT_THAT(baseline("decomposed"),
              testing::AllOf(HasSubstr("integer_convolution"), HasSubstr("integer_linear")));
  EXPECT_THAT(baseline("torchao_weights"), testing::Not(HasSubstr("aten::mm")));
}

}  // namespace
}  // namespace relight
