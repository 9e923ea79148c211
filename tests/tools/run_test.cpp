// The options, outputs and exit statuses of `run` and `bench`.

#include <nlohmann/json.hpp>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "runtime/tensor_copy.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

constexpr const char* chain = R"(
def forward(x: Tensor) -> Tensor:
    return torch.tanh(x * 2) + 1
)";

constexpr const char* checked = R"(
def forward(text: str) -> str:
    if len(text) > 5:
        raise ValueError(text)
    return text
)";

class Command : public CommandFixture {
 protected:
  std::string model(const char* source = chain) const { return folder().write("model.py", source); }

  std::vector<Value> results(const char* source, Words words) const {
    words.insert(words.end(), {"--out", folder().path("out.pt")});
    EXPECT_EQ(run_source(source, words).out, "");
    return load_value(folder().path("out.pt")).as_list().items;
  }

  json stats(const char* source, Words words) const {
    words.insert(words.end(), {"--stats", folder().path("stats.json")});
    run_source(source, words);
    return json::parse(read_file(folder().path("stats.json")));
  }

  json bench(const char* source, Words words) const {
    words.insert(words.begin(), {"bench", model(source), "--seconds", "0.01", "--json"});
    return json::parse(relight(words).out);
  }
};

TEST_F(Command, TellsItsVersionAndItsOptions) {
  EXPECT_THAT(relight({"--version"}).out, MatchesRegex("relight [0-9]+\\.[0-9]+\\.[0-9]+\n"));
  const Finished help = relight({"run", "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("--fail-guard-every"));
}

TEST_F(Command, RefusesABadCommandLineInOneLine) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "a command is required"},
      {{"walk"}, "walk"},
      {{"run"}, "model is required"},
      {{"run", model(), "--quick"}, "no option --quick"},
      {{"run", model(), "--jit", "on"}, "--jit"},
      {{"run", model(), "--device", "tpu"}, "--device"},
      {{"run", model(), "--threads", "-1"}, "at least 0"},
      {{"run", model(), "--threads", "1000000"}, "at most"},
      {{"run", model(), "--repeat", "0"}, "at least 1"},
      {{"run", model(), "--hot-after", "1.5"}, "--hot-after"},
      {{"run", model(), "--disable-pass", "absent"}, "absent"},
      {{"run", model(), "--out", ""}, "is empty"},
      {{"run", model(), "1", "--calls", "calls.pt"}, "together with --calls"},
      {{"bench", model(), "--seconds", "nan"}, "at least 0"},
  };
  for (const auto& [words, cause] : cases) {
    EXPECT_THAT(refusal(words), testing::AllOf(HasSubstr(cause), MatchesRegex("[^\n]*\n")));
  }
}

TEST_F(Command, RefusesAFileOfCallsThatIsNotOne) {
  const auto refused = [&](const std::string& name) {
    return refusal({"run", model(), "--calls", fixture(name)});
  };
  EXPECT_THAT(refused("values/grid.pt"), HasSubstr("grid.pt: expected a list with a tuple"));
  EXPECT_THAT(refused("models/traced/expected.pt"), HasSubstr("expected a list with a tuple"));
  EXPECT_THAT(refused("models/traced/model.pt"), HasSubstr("it is a TorchScript model"));
  EXPECT_THAT(refused("values/pickled_module.pt"), HasSubstr("torch.nn.modules.linear.Linear"));
}

TEST_F(Command, RefusesSourceWithAnError) {
  EXPECT_THAT(refusal({"run", model("def forward():\n    return absent\n")}),
              HasSubstr("model.py:2:"));
}

TEST_F(Command, RunsIrText) {
  const char* graph = "graph(%a : int):\n  %b : int = aten::mul(%a, %a)\n  return (%b)\n";
  EXPECT_EQ(run_source(graph, {"7"}).out, "49\n");
}

TEST_F(Command, GoesOnAfterAFailedCall) {
  const Finished finished =
      run_source(checked, {"a", "then", "too long", "then", "1", "then", "b"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.out, "\"a\"\n\"b\"\n");
  EXPECT_THAT(finished.err, ContainsRegex("call 2 failed: .*too long.*call 3 failed: "));
}

TEST_F(Command, SavesEachResultAsItWasWhenItsCallReturned) {
  const char* source = "def forward(x: Tensor):\n    return x.add_(1)\n";
  const std::vector<Value> sums = results(source, {"i64[]", "--repeat", "3"});
  ASSERT_EQ(sums.size(), 3);
  EXPECT_EQ(item(sums[2].as_tensor()).as_int() - item(sums[0].as_tensor()).as_int(), 2);
}

TEST_F(Command, FailsOnlyTheCallsThatPassALimit) {
  const char* source =
      "def forward(n: int):\n  while n < 0: n -= 0\n  return torch.ones(n).sum().item() + n";
  const Finished finished = run_source(
      source, {"--time-limit", "0.5", "--memory-limit", "1", "-1", "then", "300000", "then", "2"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.out, "4.0\n");
  EXPECT_THAT(finished.err,
              ContainsRegex("call 1 failed: .*time limit.*call 2 failed: out of memory"));
}

TEST_F(Command, RefusesAResultThatRepeatsItselfWithoutEnd) {
  const char* source =
      "def forward():\n  x = annotate(Any, 0)\n  for _ in range(40): x = (x, x)\n  return x";
  EXPECT_THAT(run_source(source).err, HasSubstr("repeats its containers too often"));
}

TEST_F(Command, KeepsItsOutputsValidForAnyText) {
  const std::string text = "q\"\\\n\x01 \xFF größe";
  const std::string valid = "q\"\\\n\x01 \uFFFD größe";
  EXPECT_THAT(stats(checked, {text})["calls"][0]["error"].get<std::string>(), HasSubstr(valid));
  const std::vector<Value> saved = results(checked, {text, "then", "a\xC3"});
  EXPECT_THAT(saved.at(0).as_dict().find("error")->as_string(), HasSubstr(valid));
  EXPECT_EQ(saved.at(1).as_string(), "a\uFFFD");
}

TEST_F(Command, LeavesFilesAloneWhenItRefuses) {
  const std::string out = folder().write("out.pt", "earlier results");
  refusal({"run", model(), "f32[", "--out", out});
  EXPECT_THAT(refusal({"run", model(), "f32[1]", "--out", out, "--stats", folder().path("a/b")}),
              HasSubstr("cannot write"));
  EXPECT_THAT(refusal({"run", model(), "--out", out, "--stats", out}), HasSubstr("one file"));
  EXPECT_THAT(refusal({"run", model(), "--out", folder().path()}), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal({"run", model(), "--out", folder().path("./model.py")}), HasSubstr("input"));
  EXPECT_EQ(read_file(out), "earlier results");
  EXPECT_EQ(read_file(folder().path("model.py")), chain);
}

TEST_F(Command, KeepsTheOldFileWhenTheNewOneDoesNotFit) {
  const std::string out = folder().write("out.pt", "earlier results");
  const Finished finished =
      execute({"/bin/sh", "-c", R"(trap '' XFSZ; ulimit -f 8; exec "$@")", "sh", RELIGHT_COMMAND,
               "run", model(), "f32[100000]", "--out", out});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("File too large"));
  EXPECT_EQ(read_file(out), "earlier results");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder().path()), {}), 2);
}

TEST_F(Command, WritesThroughALink) {
  const std::string target = folder().write("target.json", "");
  std::filesystem::create_symlink(target, folder().path("stats.json"));
  stats(chain, {"f32[1]"});
  EXPECT_THAT(read_file(target), HasSubstr("compilations"));
}

TEST_F(Command, KeepsThePermissionsOfAFileThatItReplaces) {
  constexpr auto owner_only = std::filesystem::perms::owner_all;
  std::filesystem::permissions(folder().write("stats.json", ""), owner_only);
  stats(chain, {"f32[1]"});
  EXPECT_EQ(std::filesystem::status(folder().path("stats.json")).permissions(), owner_only);
}

TEST_F(Command, WritesToStandardOutputAfterTheResults) {
  EXPECT_THAT(run_source(chain, {"f32[0]", "--stats", "/dev/stdout"}).out,
              testing::StartsWith("f32[0]\n{\"compilations\":0,"));
}

TEST_F(Command, SeedsTheProgramsRandomOperators) {
  const auto draw = [&](const char* seed) {
    return run_source("def forward():\n    return torch.rand([4])\n", {"--seed", seed}).out;
  };
  EXPECT_EQ(draw("1"), draw("1"));
  EXPECT_NE(draw("1"), draw("2"));
}

TEST_F(Command, DrawsPyTorchsNumbersWhateverTheArgumentsAre) {
  EXPECT_EQ(
      run_source("def forward(x): return torch.randperm(6).equal(torch.tensor([5, 0, 1, 3, 4, 2]))",
                 {"f32[3]", "--seed", "5"})
          .out,
      "True\n");
}

TEST_F(Command, PutsAModelIntoEvalMode) {
  const std::string model = fixture("archives/in_training.pt");
  // A batch norm in training refuses a batch of one.
  EXPECT_EQ(relight({"run", model, "f32[1,2]"}).status, 1);
  EXPECT_EQ(relight({"run", model, "f32[1,2]", "--eval"}).status, 0);
}

TEST_F(Command, OnlyInterpretsWithTheJitOff) {
  const Finished finished = run_source(chain, {"f32[0]", "--jit", "off", "--repeat", "5", "-v"});
  EXPECT_THAT(finished.out, testing::EndsWith("call 5: interpreted, kernels 0, interpreted "
                                              "operators 3, bailouts 0, compilations 0\nf32[0]\n"));
}

TEST_F(Command, OptimizesAfterTheProfiledCalls) {
  const json report =
      stats(chain, {"f32[9]", "--jit", "blocking", "--hot-after", "3", "--repeat", "4"});
  EXPECT_EQ(report["compilations"], 1);
  EXPECT_EQ(report["calls"][2]["optimized"], false);
  EXPECT_EQ(report["calls"][3], json::parse(R"({"optimized": true, "bailouts": 0, "kernels": 1,
                                                "interpreted_ops": 0, "round_trips": {},
                                                "launches": 0, "waits": 0, "error": null})"));
}

TEST_F(Command, OptimizesAHotLoopWithinItsFirstCall) {
  const char* loop = R"(
def forward(x: Tensor, steps: int) -> Tensor:
    for _ in range(steps):
        x = torch.tanh(x * 2) + 1
    return x
)";
  const auto optimized = [&](const char* after) {
    const json report =
        stats(loop, {"f32[9]", "50", "--jit", "blocking", "--hot-loop-after", after});
    return report["calls"][0]["optimized"].get<bool>();
  };
  EXPECT_TRUE(optimized("10"));
  EXPECT_FALSE(optimized("100"));
}

TEST_F(Command, DemoTiersUpBailsOutAndRecompiles) {
  const Finished demo = execute({RELIGHT_SOURCE_DIR "/examples/tier_up", RELIGHT_COMMAND});
  ASSERT_EQ(demo.status, 0) << demo.err;
  EXPECT_THAT(demo.out, ContainsRegex("call 1: interpreted.*"
                                      "call 6: optimized[^\n]*operators 0, bailouts 0.*"
                                      "call 7: optimized[^\n]*bailouts 1.*"
                                      "call 18: optimized[^\n]*operators 0, bailouts 0"));
}

TEST_F(Command, BenchReportsASettledCompiler) {
  const json report = bench(chain, {"f32[64]"});
  EXPECT_EQ(report["compilations"], 1);
  for (const char* key : {"load_seconds", "first_call_seconds", "settle_seconds", "pass_seconds"}) {
    EXPECT_GT(report[key].get<double>(), 0) << key;
  }
  EXPECT_GE(report["worst_call_seconds"], report["first_call_seconds"]);
}

TEST_F(Command, BenchKeepsWhatTheModelPrintsOutOfItsReport) {
  const char* noisy = "def forward():\n    print('noise')\n";
  EXPECT_EQ(bench(noisy, {"--jit", "off"})["settle_seconds"], 0);
  EXPECT_THAT(relight({"bench", model(noisy), "--seconds", "0"}).out,
              testing::AllOf(HasSubstr("one pass"), Not(HasSubstr("noise"))));
}

TEST_F(Command, BenchTimesNothingThatFails) {
  const Finished finished = relight({"bench", model(checked), "too long"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_EQ(finished.out, "");
  const std::string no_calls = folder().write("calls.pt", save_value(Value::list({})));
  EXPECT_THAT(refusal({"bench", model(), "--calls", no_calls}), HasSubstr("no calls"));
}

}  // namespace
}  // namespace relight
