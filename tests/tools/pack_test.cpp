// Packs, as `relight compile` makes them and as both builds run them.

#include <nlohmann/json.hpp>
#include <sys/prctl.h>

#include "compiler/frontend/archive/saved_value.h"
#include "compiler/target/named_targets.h"
#include "runtime/support/digest.h"
#include "runtime/tensor_copy.h"
#include "tests/tools/command_fixture.h"
#include "tools/cli/json.h"
#include "tools/cli/stress/fuzz.h"

namespace relight {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* pointwise = "def forward(x):\n    return torch.tan(x) * 2 + x.half()\n";

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Packs : public CommandFixture {
 protected:
  void use_source(const std::string& source) { model_ = folder().write("model.py", source); }
  void use_file(const std::string& path) { model_ = path; }
  const std::string& model() const { return model_; }
  std::string pack() const { return folder().path("model.pack"); }

  std::string compile(const Words& words) const {
    const Finished finished = relight(joined({"compile", model_, "--out", pack()}, words));
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out + finished.err;
  }

  Finished small(const Words& words) const {
    return execute(joined({RELIGHT_SMALL_COMMAND}, words));
  }

  /// What each call did in the small build, which must print what the interpreter does.
  nlohmann::json run_small(const Words& calls) const {
    const std::string stats = folder().path("stats.json");
    const Finished packed =
        small(joined({"run", model_, "--precompiled", pack(), "--stats", stats}, calls));
    const Finished interpreted = relight(joined({"run", model_, "--jit", "off"}, calls));
    EXPECT_EQ(packed.out, interpreted.out);
    EXPECT_EQ(packed.err, interpreted.err);
    return nlohmann::json::parse(read_file(stats))["calls"];
  }

  void expect_machine_code_alone(const Words& calls) const {
    for (const nlohmann::json& call : run_small(calls)) {
      EXPECT_TRUE(call["optimized"] == true && call["bailouts"] == 0 &&
                  call["interpreted_ops"] == 0)
          << call;
    }
  }

  std::string refusal_of(const std::string& contents) const {
    return refusal(
        {"run", model_, "f32[3]", "--precompiled", folder().write("bad.pack", contents)});
  }

 private:
  std::string model_;
};

TEST_F(Packs, OptimizeTheFirstCallWithoutCompiling) {
  use_source(pointwise);
  EXPECT_THAT(compile({"f32[3,5]"}), HasSubstr("model.pack: 1 version with 1 kernel, for "));
  expect_machine_code_alone({"f32[3,5]"});
  for (const char* mode : {"background", "blocking", "off"}) {
    EXPECT_THAT(
        relight({"run", model(), "f32[3,5]", "--precompiled", pack(), "--jit", mode, "-v"}).out,
        HasSubstr(
            "call 1: optimized, kernels 1, interpreted operators 0, bailouts 0, compilations 0"));
  }
}

TEST_F(Packs, LeaveOtherCallsToTheInterpreterOrTheCompiler) {
  use_source(pointwise);
  compile({"f32[3,5]"});
  const nlohmann::json calls = run_small({"f32[4,5]", "then", "f64[2]", "then", "f32[3,5]"});
  EXPECT_EQ(calls[0]["bailouts"], 1);
  EXPECT_EQ(calls[1]["optimized"], false);
  EXPECT_EQ(calls[2]["interpreted_ops"], 0);

  const Words often = {"run",  model(), "f32[4,5]", "--precompiled",
                       pack(), "--jit", "blocking", "--repeat",
                       "4",    "-v"};
  EXPECT_THAT(relight(often).out,
              HasSubstr("call 4: optimized, kernels 1, interpreted operators 0"));
  EXPECT_THAT(small(often).out,
              AllOf(HasSubstr("call 4: optimized, kernels 0"), Not(HasSubstr("compilations 1"))));
}

TEST_F(Packs, ServeSizesThatVaried) {
  use_source(pointwise);
  compile({"f32[3,5]", "then", "f32[8,5]", "then", "f64[7]"});
  expect_machine_code_alone({"f32[20,5]", "then", "f64[7]", "then", "f32[2,5]"});
}

TEST_F(Packs, KeepBothSidesOfASplit) {
  use_source(R"(
def forward(x, y):
    if x.size(0) // 2 > y.size(0):
        return x + y.max()
    return y * x.min()
)");
  compile({"f32[20]", "f32[3]", "then", "f32[24]", "f32[5]", "then", "f32[4]", "f32[9]", "then",
           "f32[6]", "f32[8]"});
  expect_machine_code_alone({"f32[5]", "f32[7]", "then", "f32[30]", "f32[4]"});
}

TEST_F(Packs, HoldNativeLoops) {
  use_source(R"(
def forward(x, steps: int):
    total = 0.0
    for step in range(steps):
        total += math.sin(step)
        x = x * 0.5 + total
    return x, total
)");
  compile({"f32[4]", "3000", "then", "f32[4]", "2000"});
  expect_machine_code_alone({"f32[4]", "2500"});
  const Finished stress =
      small({"stress", model(), "f32[4]", "50", "--precompiled", pack(), "--trials", "10"});
  EXPECT_THAT(stress.out, HasSubstr("No difference from the interpreter"));
}

TEST_F(Packs, HoldALoopThatLaunchesSeveralKernels) {
  use_source(R"(
def forward(x, w, steps: int):
    for _ in range(steps):
        x = torch.softmax(torch.tanh(x @ w) @ w.t(), 1)
    return x.sum().round()
)");
  const Words call = {"f32[8,64]", "f32[64,96]", "40"};
  compile(call);
  expect_machine_code_alone(call);
}

TEST_F(Packs, FollowAModulesStateFromItsFirstCall) {
  const Value state = record({{"total", Tensor::empty(DType::float32, {0})}, {"calls", 0}});
  use_file(folder().write("model.pt", save_module(R"(
class Counter(Module):
  __parameters__ = []
  __buffers__ = []
  total : Tensor
  calls : int
  def forward(self: __torch__.Counter, x: Tensor) -> Tensor:
    self.total = x * 2 if self.calls == 0 else self.total + x
    self.calls = self.calls + 1
    return self.total * self.calls
)",
                                                  "Counter", state)));
  compile({"f32[6]"});
  expect_machine_code_alone({"f32[6]", "--repeat", "8"});
}

TEST_F(Packs, AreStressedAndTimedAsOptimizedCode) {
  use_source(pointwise);
  compile({"f32[3]"});
  const Words words = {model(), "f32[3]", "--precompiled", pack()};
  EXPECT_THAT(small(joined({"stress"}, words)).out,
              AllOf(HasSubstr("1 of 1 guard failed"), HasSubstr("1 version built, 0 freed")));
  EXPECT_THAT(small(joined({"bench", "--seconds", "0"}, words)).out,
              HasSubstr("Optimized code is"));
}

TEST_F(Packs, GrowByAnotherMethod) {
  use_source("def encode(x):\n    return x * 2 + 1\n\ndef decode(x):\n    return (x - 1) / 2\n");
  compile({"--method", "encode", "f32[3]"});
  EXPECT_THAT(compile({"--method", "decode", "f32[9]", "--precompiled", pack()}),
              HasSubstr("2 versions"));
  expect_machine_code_alone({"--method", "encode", "f32[3]"});
  expect_machine_code_alone({"--method", "decode", "f32[9]"});
}

TEST_F(Packs, AreMadeForEveryTargetAndRunOnlyWhereTheyFit) {
  use_source(pointwise);
  for (const NamedTarget& target : named_targets()) {
    SCOPED_TRACE(target.name);
    compile({"f32[37]", "--target", std::string(target.name)});
    if (const auto missing = target.missing_feature()) {
      EXPECT_THAT(
          refusal_of(read_file(pack())),
          HasSubstr(fmt::format("bad.pack: the pack needs a processor with {};", *missing)));
    } else {
      expect_machine_code_alone({"f32[37]"});
    }
  }
  EXPECT_THAT(refusal({"compile", model(), "f32[3]", "--out", pack(), "--target", "z80"}),
              HasSubstr("there is no target 'z80'"));
}

TEST_F(Packs, AreRefusedByNameIfDamagedOrForeign) {
  use_source(pointwise);
  compile({"f32[3]"});
  const std::string sound = read_file(pack());
  for (const size_t place : {size_t{20}, size_t{60}, sound.size() / 2, sound.size() - 1}) {
    std::string flipped = sound;
    flipped[place] ^= 1;
    EXPECT_THAT(refusal_of(flipped), HasSubstr("bad.pack: the pack is damaged"));
    EXPECT_THAT(refusal_of(sound.substr(0, place)), HasSubstr("make it again"));
  }
  EXPECT_THAT(refusal_of(""), HasSubstr("it is not a pack"));
  const std::string older = "0.0.1+abc\nwhatever that build wrote";
  EXPECT_THAT(refusal_of("relight pack\n" + digest(older) + "\n" + older),
              HasSubstr("made by relight 0.0.1+abc"));
  EXPECT_THAT(refusal({"run", model(), "--precompiled", folder().path("none")}),
              HasSubstr("none: No such file"));
  EXPECT_THAT(refusal({"run", model(), "--precompiled", folder().path("")}),
              HasSubstr("it is not a pack"));

  use_source("def forward(x):\n    return x\n");
  EXPECT_THAT(refusal_of(sound), HasSubstr("made for another model"));
}

TEST_F(Packs, AreNotWrittenWithoutACallThatReturns) {
  use_source("def forward(x):\n    return x.view(2, 2) + 1\n");
  EXPECT_THAT(refusal({"compile", model(), "f32[3]", "--out", pack()}),
              HasSubstr("every call fails"));
  EXPECT_FALSE(std::filesystem::exists(pack()));
  EXPECT_THAT(refusal({"compile", model(), "f32[4]", "--out", model()}),
              HasSubstr("would be overwritten"));
  EXPECT_THAT(compile({"f32[3]", "then", "f32[4]"}), HasSubstr("call 1 failed"));
  expect_machine_code_alone({"f32[4]"});
}

TEST_F(Packs, KnowAModelFromAPipeAndAreNeverOverwrittenByAResult) {
  use_source(pointwise);
  compile({"f32[3]"});
  const Finished piped =
      execute({"/bin/sh", "-c", R"(cat "$1" | "$0" run /dev/stdin 'f32[3]' -v --precompiled "$2")",
               RELIGHT_SMALL_COMMAND, model(), pack()});
  EXPECT_THAT(piped.out, HasSubstr("call 1: optimized")) << piped.err;
  EXPECT_THAT(refusal({"run", model(), "f32[3]", "--precompiled", pack(), "--out", pack()}),
              HasSubstr("would be overwritten"));
  EXPECT_THAT(relight({"compile", model(), "f32[3]", "--hot-after", "200", "--out", pack()}).err,
              HasSubstr("never reached optimized code"));
  expect_machine_code_alone({"f32[3]"});
}

TEST_F(Packs, TellWeightsApart) {
  const auto save_with = [&](double gain) {
    const Tensor weight = Tensor::empty(DType::float32, {4});
    fill_with_number(weight, gain);
    use_file(folder().write("model.pt", save_module(R"(
class Gain(Module):
  __parameters__ = ["weight", ]
  __buffers__ = []
  weight : Tensor
  def forward(self: __torch__.Gain, x: Tensor) -> Tensor:
    return x * self.weight
)",
                                                    "Gain", record({{"weight", weight}}))));
  };
  save_with(2);
  compile({"f32[4]"});
  save_with(3);
  EXPECT_THAT(refusal_of(read_file(pack())), HasSubstr("made for another model"));
}

TEST_F(Packs, RunWhereWritableMemoryMayNeverBecomeExecutable) {
  constexpr int set_memory_deny_write_execute = 65;
  use_source(pointwise);
  compile({"f32[3]"});
  // The rule cannot be lifted, and so is set in a process of its own.
  const auto run_hardened = [&] {
    prctl(set_memory_deny_write_execute, 1, 0, 0, 0);
    const Finished finished = small({"run", model(), "f32[3]", "--precompiled", pack(), "-v"});
    std::_Exit(finished.out.starts_with("call 1: optimized, kernels 1") ? 0 : 1);
  };
  EXPECT_EXIT(run_hardened(), testing::ExitedWithCode(0), "");
}

TEST_F(Packs, HoldRandomProgramsToTheInterpreter) {
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    const stress::FuzzCase fuzzed(seed, {});
    std::vector<Value> calls;
    for (const Call& call : fuzzed.subject().calls) calls.push_back(Value::tuple(call));
    const Words words = {"--calls", folder().write("calls.pt", save_value(Value::list(calls)))};
    use_file(folder().write("model", fuzzed.model_file()));
    compile(words);
    const Finished stress = small(joined({"stress", model(), "--precompiled", pack(), "--only",
                                          "guards", "--trials", "20", "--tolerance", "1e-3"},
                                         words));
    EXPECT_THAT(stress.out,
                AllOf(HasSubstr("No difference"), Not(HasSubstr(" 0 of them optimized"))))
        << stress.err;
  }
}

TEST_F(Packs, AreAllThatTheSmallBuildCanOptimize) {
  use_source(pointwise);
  EXPECT_THAT(small({"run", model(), "f32[3]", "--jit", "blocking", "--repeat", "5", "-v"}).out,
              HasSubstr("call 5: interpreted"));
  for (const Words& words :
       {Words{"compile", "--out", pack()}, {"opt"}, {"stress"}, {"run", "--device", "cuda"}}) {
    const Finished finished = small(joined(words, {model(), "f32[3]"}));
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr("small build"));
  }
}

}  // namespace
}  // namespace relight
