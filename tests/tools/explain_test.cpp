// `explain`, its drawing, timelines, and the table of `bench`.

#include <regex>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr const char* scan = R"(
def forward(x: Tensor, flip: bool = False):
    print("noise")
    y = torch.tanh(x * 2) + 1
    if flip:
        y = -y
    return y.logcumsumexp(0)
)";

class Explain : public CommandFixture {
 protected:
  std::string model(const std::string& source = scan) const {
    return folder().write("model.py", source);
  }

  std::string explain(const std::string& source, Words words) const {
    words.insert(words.begin(), {"explain", model(source), "--seconds", "0"});
    const Finished finished = relight(words);
    EXPECT_EQ(finished.status, 0);
    EXPECT_EQ(finished.err, "");
    return finished.out;
  }

  /// By category.
  std::map<std::string, std::vector<json>> trace(Words words) const {
    const std::string path = folder().path("trace.json");
    words.insert(words.end(), {"--trace", path});
    const Finished finished = relight(words);
    EXPECT_EQ(finished.status, 0) << finished.err;
    const json file = json::parse(read_file(path));
    std::map<std::string, std::vector<json>> events;
    for (const json& event : file["traceEvents"]) events[event.value("cat", "")].push_back(event);
    return events;
  }
};

TEST_F(Explain, TellsOfTheProfileTheGuardsTheKernelsAndWhatIsUnfused) {
  EXPECT_THAT(
      explain(scan, {"f32[8,3]"}),
      AllOf(HasSubstr("forward settled after 1 compilation: 1 kernel compiled, 0 from"),
            ContainsRegex(R"(x +f32\[8,3\] +f32\[8,3\])"),
            ContainsRegex("flip +False +False +model.py:5"),
            ContainsRegex(R"([0-9]% .* 1 x  mul, tanh, add -> f32\[8,3\])"),
            HasSubstr("model.py:4  y = torch.tanh(x * 2) + 1"),
            ContainsRegex("logcumsumexp -> f32.8,3.\n +because it has a hand-written kernel"),
            Not(HasSubstr("noise")), Not(HasSubstr("Bailouts"))));
}

TEST_F(Explain, SaysHowNearEachKernelComesToALimit) {
  const std::string share = "[^\n]*\n +at [0-9]+% of (peak arithmetic|a copy's bandwidth)";
  EXPECT_THAT(explain("def forward(x): return x + 1, x @ x", {"f32[100,100]"}),
              AllOf(ContainsRegex("peak is [0-9.]+ billion multiply-adds"),
                    ContainsRegex("add ->" + share), ContainsRegex("sum_products" + share)));
}

TEST_F(Explain, GivesSharesThatAddUp) {
  const std::string report = explain(scan, {"f32[300,300]"});
  const std::string summary = report.substr(0, report.find("version 1"));
  const std::regex share("([0-9.]+)%");
  double total = 0;
  for (std::sregex_iterator match(summary.begin(), summary.end(), share), end; match != end;
       ++match) {
    total += std::stod((*match)[1]);
  }
  EXPECT_NEAR(total, 100, 0.2);
}

TEST_F(Explain, GivesEachBailoutWithWhatWasExpectedAndSeen) {
  EXPECT_THAT(explain(scan, {"f32[8]", "then", "f32[5]", "--repeat", "3"}),
              AllOf(ContainsRegex("x: expected f32.8.\n +saw f32.5. 2 times, first in call 2"),
                    HasSubstr("It was freed"), HasSubstr("forward, version 2"),
                    ContainsRegex(R"(x +f32\[5..8\] +f32\[s0\], s0 >= 2)")));
  EXPECT_THAT(explain("def forward(x, n: int):\n  return x + n if n > 1 else x",
                      {"f32[8]", "1", "then", "f32[8]", "2", "--repeat", "3"}),
              ContainsRegex("n: expected 1\n +saw 2 .*\n +model.py:1  def forward"));
  EXPECT_THAT(explain(scan, {"f32[8]", "--fail-guard-every", "1"}),
              AllOf(HasSubstr("--fail-guard-every"), HasSubstr("still fails once settled"),
                    HasSubstr("forward, interpreted")));
}

TEST_F(Explain, GivesEachVersionsClassAndWhyItCameAndWent) {
  EXPECT_THAT(
      explain(scan, {"f32[8]", "then", "f32[5]", "then", "f32[1]", "True", "--repeat", "3"}),
      AllOf(ContainsRegex("For x: float32.\\*., flip: False\nCompiled in .*, because its class "
                          "was hot.\nIt ran 3 times. It was freed because it was replaced."),
            HasSubstr("because guards of its predecessor failed"),
            HasSubstr("For x: float32[1], flip: True")));
}

TEST_F(Explain, SaysSoWhenMostOfTheTimeIsOutsideKernels) {
  EXPECT_THAT(explain("def forward(x): return x.sort()[0] + 1", {"f32[20000]"}),
              HasSubstr("Most of the time is outside kernels: see the unfused operators"));
  EXPECT_THAT(explain("def forward(x): return x.sin().exp().tanh()", {"f32[1000000]"}),
              Not(HasSubstr("outside kernels")));
}

TEST_F(Explain, GivesTheValuesOfSymbolsThatAnEarlierGuardBound) {
  EXPECT_THAT(explain("def forward(x, y): return x.sum() + y",
                      {"f32[4]", "f32[4]", "then", "f32[6]", "f32[6]", "then", "f32[7]", "f32[3]"}),
              ContainsRegex("y: expected f32.s0.\n +saw f32.3. where s0 = 7"));
}

TEST_F(Explain, GivesTheReasonWhyAnOperatorIsUnfused) {
  const auto reason = [&](const std::string& result, const Words& words) {
    return explain("def forward(x): return " + result, words);
  };
  EXPECT_THAT(reason("torch.rand_like(x) + x", {"f32[4]"}), HasSubstr("random numbers"));
  EXPECT_THAT(reason("x // (x + 1)", {"i64[4]"}), HasSubstr("may fail on an element"));
  EXPECT_THAT(reason("x + x", {"c64[4]"}), HasSubstr("no known layout"));
  EXPECT_THAT(reason("x + x", {"f32[4]", "--disable-pass", "fuse"}), HasSubstr("is disabled"));
}

TEST_F(Explain, CutsLongListsShortUnlessAskedForAll) {
  std::string source = "def forward(x): return (";
  for (int size = 1; size <= 20; ++size) source += fmt::format("x[:{}].logcumsumexp(0), ", size);
  source += ")";
  EXPECT_THAT(explain(source, {"f32[20]"}), HasSubstr("and 8 more"));
  EXPECT_THAT(explain(source, {"f32[20]", "--all"}), Not(HasSubstr(" more")));
}

TEST_F(Explain, PointsAtTheModelsOwnLinesInAnArchive) {
  const Finished finished = relight({"explain", fixture("models/gated_mlp/model.pt"), "--calls",
                                     fixture("models/gated_mlp/calls.pt"), "--seconds", "0"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, AllOf(HasSubstr("Constant until written"), HasSubstr("__torch__.py:"),
                                  Not(HasSubstr("linear.py"))));
}

TEST_F(Explain, ReportsEachCallThatFailsOnce) {
  const std::string picky = model("def forward(x):\n  assert x.dim() == 1, 'flat'\n  return x + 1");
  const Finished some = relight({"explain", picky, "f32[2]", "then", "f32[2,2]", "--seconds", "0"});
  EXPECT_EQ(some.status, 1);
  EXPECT_THAT(some.err, testing::MatchesRegex("relight: call 2 failed: [^\n]*flat\n[^\n]*\n"));
  EXPECT_THAT(some.out, HasSubstr("forward settled"));
  EXPECT_EQ(relight({"explain", picky, "f32[2,2]", "--seconds", "0"}).out, "");
  EXPECT_THAT(refusal({"explain", picky, "--jit", "off"}), HasSubstr("nothing to explain"));
}

TEST_F(Explain, DrawsGroupsAsBoxesAndKeepsSourceTextQuoted) {
  const std::string drawing =
      explain("def forward(x): return (x * 2 + len(\"}&\")).logcumsumexp(0)", {"f32[4]", "--dot"});
  EXPECT_THAT(drawing, AllOf(testing::StartsWith("digraph"), testing::EndsWith("}\n"),
                             ContainsRegex("label=\"kernel [^}]*label=\"mul\""),
                             HasSubstr(R"(len(\"}&amp;\"))"), HasSubstr("label=\"logcumsumexp\\n"),
                             ContainsRegex(R"(-> g0_n[0-9]+ \[label=" f32\[4\]"\])")));
}

TEST_F(Explain, TracesTiersCompilationsKernelsAndBailouts) {
  const Words run = {"run",
                     model(),
                     "f32[8]",
                     "then",
                     "f32[5]",
                     "--jit",
                     "blocking",
                     "--repeat",
                     "3",
                     "--cache-dir",
                     folder().path("cache")};
  auto events = trace(run);
  EXPECT_EQ(events["interpreted"].at(0)["name"], "forward, interpreted");
  EXPECT_EQ(events["compilation"].at(0)["name"], "compile forward, version 1");
  EXPECT_EQ(events["bailout"].at(0)["args"]["expected"], "f32[8]");
  EXPECT_EQ(events["bailout"].at(0)["args"]["seen"], "f32[5]");
  EXPECT_THAT(events["pass"], Not(testing::IsEmpty()));

  const json& call = events["optimized"].at(0);
  const json& kernel = events["kernel"].at(0);
  const auto end = [](const json& event) { return double{event["ts"]} + double{event["dur"]}; };
  EXPECT_EQ(kernel["name"], "mul, tanh, add");
  EXPECT_LE(call["ts"], kernel["ts"]);
  EXPECT_LE(end(kernel), end(call));

  auto warm = trace(run);
  EXPECT_THAT(warm["codegen"], testing::IsEmpty());
  EXPECT_THAT(warm["cache"], testing::SizeIs(AllOf(events["codegen"].size(), testing::Gt(0))));
}

TEST_F(Explain, TracesBackgroundCompilationOnItsOwnTrack) {
  auto events = trace({"bench", model(), "f32[300,300]", "--seconds", "0", "--json"});
  EXPECT_NE(events["compilation"].at(0)["tid"], events["interpreted"].at(0)["tid"]);
}

TEST_F(Explain, RefusesATraceThatWouldLoseAFile) {
  EXPECT_THAT(refusal({"explain", model(), "--trace", model()}), HasSubstr("is an input"));
  const std::string out = folder().path("out");
  EXPECT_THAT(refusal({"run", model(), "--trace", out, "--out", out}), HasSubstr("another output"));
  EXPECT_THAT(refusal({"bench", model(), "--trace", out + "/trace"}), HasSubstr("cannot write"));
}

using BenchTable = Explain;

TEST_F(BenchTable, ComparesColdWithSettledAndTheTiers) {
  const Finished both = relight({"bench", model(), "f32[8]", "--seconds", "0.01"});
  EXPECT_THAT(both.out, AllOf(ContainsRegex("median +90% +99% +slowest +passes\n"
                                            "optimized( +[0-9.]+ [um]?s){4} +[0-9]+\n"
                                            "interpreter( +[0-9.]+ [um]?s){4} +[0-9]+\n"),
                              HasSubstr("The cold first pass took"), HasSubstr("times as fast")));
  EXPECT_EQ(both.err, "");
  EXPECT_THAT(relight({"bench", model(), "f32[8]", "--seconds", "0", "--jit", "off"}).out,
              AllOf(HasSubstr("interpreter"), Not(HasSubstr("ptimized"))));
}

TEST_F(BenchTable, ShowsProgressOnATerminalAndErasesIt) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
  ASSERT_TRUE(terminal >= 0 && unlockpt(terminal) == 0);
  const Finished finished =
      execute({"/bin/sh", "-c", R"("$@" 2>"$0")", ptsname(terminal), RELIGHT_COMMAND, "bench",
               model(), "f32[8]", "--seconds", "0"});
  std::string shown;
  for (char letter = 0; read(terminal, &letter, 1) == 1;) shown += letter;
  close(terminal);
  EXPECT_THAT(finished.out, HasSubstr("one pass"));
  EXPECT_THAT(shown, AllOf(HasSubstr("settling: 1 pass"), testing::EndsWith("\r\033[K")));
}

}  // namespace
}  // namespace relight
