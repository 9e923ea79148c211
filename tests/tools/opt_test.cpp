// What `opt` prints, and what it refuses.

#include "compiler/pipeline.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* loop = R"(
def forward(x: Tensor, steps: int) -> Tensor:
    for _ in range(steps):
        x = torch.tanh(x * 2) + 1
    return x
)";

class Opt : public CommandFixture {
 protected:
  std::string model() const { return folder().write("model.py", loop); }

  /// With one call to profile.
  Words command(Words options) const {
    options.insert(options.begin(), {"opt", model(), "f32[64]", "100"});
    return options;
  }

  std::string printed(Words options) const {
    const Finished finished = relight(command(std::move(options)));
    EXPECT_EQ(finished.status, 0);
    EXPECT_EQ(finished.err, "");
    return finished.out;
  }
};

TEST_F(Opt, PrintsTheOptimizedGraphByDefault) {
  EXPECT_THAT(printed({}), AllOf(HasSubstr("prim::BailOut"), HasSubstr("prim::FusionGroup"),
                                 Not(HasSubstr("prim::Profile"))));
  EXPECT_EQ(printed({"--emit", "graph"}), printed({}));
}

TEST_F(Opt, PrintsTheBytecodeOfEitherTier) {
  EXPECT_THAT(printed({"--emit", "bytecode"}), AllOf(HasSubstr("launch"), HasSubstr("bail_out")));
  EXPECT_THAT(printed({"--emit", "bytecode", "--after", "baseline"}),
              AllOf(HasSubstr("aten::tanh"), Not(HasSubstr("launch"))));
}

TEST_F(Opt, PrintsKernelsInEachForm) {
  EXPECT_THAT(printed({"--emit", "kernels"}), AllOf(StartsWith("kernel"), HasSubstr("tanh")));
  EXPECT_THAT(printed({"--emit", "llvm"}), ContainsRegex("define .*fadd"));
  EXPECT_THAT(printed({"--emit", "asm"}), AllOf(HasSubstr(".globl"), HasSubstr("ret")));
  EXPECT_THAT(printed({"--emit", "ptx", "--sm", "90"}), ContainsRegex("target sm_90.*\\.entry"));
}

TEST_F(Opt, StopsAfterAPass) {
  EXPECT_THAT(printed({"--after", "baseline"}), HasSubstr("prim::Profile[seen=Float(64)](%x)"));
  EXPECT_THAT(printed({"--after", "specialize"}),
              AllOf(HasSubstr("prim::Guard[equals=100]"), Not(HasSubstr("prim::BailOut"))));
}

TEST_F(Opt, PrintsTheGraphAfterEachPass) {
  std::string each;
  for (const std::string& pass : pipeline_passes()) {
    // These are only for graphs that compute gradients.
    if (pass == "differentiate" || pass == "recompute") continue;
    each += "# after " + pass + "\n" + printed({"--after", pass}) + "\n";
  }
  EXPECT_EQ(printed({"--after", "each"}), each);
}

TEST_F(Opt, RunsOnlyTheChosenPasses) {
  EXPECT_THAT(printed({"--passes", "insert_guards,infer_shapes"}),
              AllOf(HasSubstr("Float(64) = aten::tanh"), HasSubstr("prim::ResumePoint")));
  EXPECT_THAT(printed({"--disable-pass", "fuse"}),
              AllOf(HasSubstr("prim::BailOut"), Not(HasSubstr("prim::FusionGroup"))));
}

TEST_F(Opt, StartsFromAResumePoint) {
  EXPECT_THAT(printed({"--continuation", "1", "--after", "baseline"}),
              ContainsRegex("ResumePoint\\[index=1.*aten::tanh.*Loop\\(%remaining.*aten::tanh"));
  EXPECT_THAT(printed({"--continuation", "1"}), HasSubstr("prim::FusionGroup"));
}

TEST_F(Opt, NeedsACallOnlyForKernels) {
  const Finished graph = relight({"opt", model()});
  EXPECT_EQ(graph.status, 0);
  EXPECT_THAT(graph.out, AllOf(HasSubstr("aten::tanh"), Not(HasSubstr("prim::BailOut"))));
  EXPECT_THAT(refusal({"opt", model(), "--emit", "llvm"}), HasSubstr("at least one call"));
}

TEST_F(Opt, StillPrintsAfterAFailedCall) {
  const std::string path = folder().write("fails.py", "def forward(x): return x[9]");
  const Finished finished = relight({"opt", path, "f32[2]"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("a call failed"));
  EXPECT_THAT(finished.out, HasSubstr("aten::select"));
}

TEST_F(Opt, RefusesWithTheCause) {
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{"--emit", "wasm"}, "wasm not in"},
      {{"--after", "lunch"}, "--after takes one of baseline, each, differentiate, specialize"},
      {{"--after", "each", "--emit", "llvm"}, "only prints graphs"},
      {{"--after", "specialize", "--emit", "bytecode"}, "until bind_guards has run"},
      {{"--passes", "polish"}, "there is no pass 'polish'"},
      {{"--passes", "bind_guards,specialize"}, "'specialize' makes guards"},
      {{"--passes", "specialize,bind_guards,infer_shapes"}, "'infer_shapes' makes guards"},
      {{"--disable-pass", "bind_guards"}, "cannot be left out"},
      {{"--continuation", "3"}, "are 0 to 2"},
      {{"--continuation", "-1"}, "at least 0"},
      {{"--emit", "ptx", "--sm", "3"}, "compute capability"},
      {{"--method", "backward"}, "backward"},
  };
  for (const auto& [options, cause] : mistakes) {
    EXPECT_THAT(refusal(command(options)), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace relight
