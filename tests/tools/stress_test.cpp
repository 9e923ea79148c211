#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Stress : public CommandFixture {
 protected:
  Finished stress(const std::string& source, Words words) const {
    const std::string model = folder().write("a model.py", source);
    words.insert(words.begin(), {"stress", model});
    return relight(words);
  }
};

const char* const looping = R"(
def forward(x, y, steps: int):
    for step in range(steps):
        if bool(x.max() < 1000):
            x.add_(y * 2)
        print("step", step)
    return x * y + torch.rand_like(x)
)";

TEST_F(Stress, TellsWhatEachStageDid) {
  const Finished run = stress(looping, {"f32[3,3]", "f32[3,3]", "40"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, ContainsRegex("ok +guards +[1-9][0-9]* of [0-9]+ guards failed in turn"));
  EXPECT_THAT(run.out, ContainsRegex("ok +swaps +code swapped in at 5 moments"));
  EXPECT_THAT(run.out, ContainsRegex("ok +sizes +[0-9]+ variations, [0-9]+ refused alike"));
  EXPECT_THAT(run.out, ContainsRegex("ok +overlap +4 variations"));
  EXPECT_THAT(run.out, ContainsRegex("ok +numbers +3 variations"));
  EXPECT_THAT(run.out, ContainsRegex("ok +histories .* versions built, [1-9][0-9]* freed"));
  EXPECT_THAT(run.out, ContainsRegex("ok +threads +3 threads .* built, [1-9][0-9]* freed"));
  EXPECT_THAT(run.out, AllOf(HasSubstr("No difference"), Not(HasSubstr("step 1"))));
}

TEST_F(Stress, GivesUpAVariationThatNeverEnds) {
  const char* const source =
      "def forward(step: int):\n  n = 0\n  while n < 4: n += step\n  return n";
  const Finished run = stress(source, {"2", "--only", "numbers"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("2 variations, and 1 given up"));
}

TEST_F(Stress, KeepsTheConstantsThatATracedModelWrites) {
  const Finished run = relight({"stress", fixture("archives/traced_total.pt"), "f32[2]"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
}

TEST_F(Stress, SaysWhenItStoppedEarly) {
  const Finished run =
      stress(looping, {"f32[3,3]", "f32[3,3]", "40", "--only", "guards", "--trials", "2"});
  EXPECT_THAT(run.out, AllOf(HasSubstr("stopped by --trials"), Not(HasSubstr("swaps"))));
}

/// The tiers add in different orders, which only a tolerance of 0 minds.
TEST_F(Stress, ShowsADifferenceAndHowToReproduceIt) {
  const char* const source = "def forward(x): return (x * 3).sum(1)";
  EXPECT_THAT(stress(source, {"f32[50,999]"}).out, HasSubstr("but for rounding"));

  const Finished run = stress(source, {"f32[50,999]", "--tolerance", "0"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, AllOf(HasSubstr("FAIL  calls"), HasSubstr("result differs in"),
                             ContainsRegex("--disable-pass.*fuse")));
  const std::string heading = "To reproduce:\n";
  const std::string command = run.out.substr(run.out.find(heading) + heading.size());
  EXPECT_THAT(command, HasSubstr("--only calls"));
  EXPECT_EQ(execute({"/bin/sh", "-c", command}).out, run.out);
}

TEST_F(Stress, SaysWhenAModelMagnifiesRounding) {
  const auto report = [&](const std::string& last_step) {
    return stress("def forward(x): return (x * 3).sum(1)" + last_step,
                  {"f32[50,999]", "--tolerance", "0", "--only", "calls"})
        .out;
  };
  EXPECT_THAT(report(".mul(1e6).round()"), HasSubstr("The model rounds"));
  EXPECT_THAT(report(""), AllOf(HasSubstr("FAIL"), Not(HasSubstr("The model rounds"))));
}

TEST_F(Stress, ReplacesWeightsAndCopiesState) {
  const Finished run = relight({"stress", fixture("models/stream/model.pt"), "--calls",
                                fixture("models/stream/calls.pt"), "--only", "weights"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, ContainsRegex("3 of [0-9]+ replaced"));
}

TEST_F(Stress, FuzzesFromASeed) {
  const Finished run = relight({"stress", "--fuzz", "--seed", "1000", "--programs", "5"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, AllOf(HasSubstr("in 5 programs"), HasSubstr("seeds 1000 to 1004")));
}

TEST_F(Stress, RefusesWhatItCannotDo) {
  const std::string model = folder().write("model.py", looping);
  EXPECT_THAT(refusal({"stress"}), HasSubstr("needs a model"));
  EXPECT_THAT(refusal({"stress", model, "--fuzz"}), HasSubstr("its own programs"));
  EXPECT_THAT(refusal({"stress", model, "--only", "gards"}), HasSubstr("calls, guards, swaps"));
  EXPECT_THAT(refusal({"stress", model, "--jit", "off"}), HasSubstr("nothing to compare"));
  EXPECT_THAT(refusal({"stress", model, "--method", "none"}), HasSubstr("no function 'none'"));
  EXPECT_THAT(refusal({"stress", model, "3"}), HasSubstr("every call fails"));
}

}  // namespace
}  // namespace relight
