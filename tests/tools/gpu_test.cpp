// `--device cuda`, on the stand-in driver.

#include "tests/support/device.h"
#include "tests/tools/command_fixture.h"

namespace relight {
namespace {

using testing::HasSubstr;

class CommandOnGpu : public CommandFixture {
 protected:
  Finished run_with(const std::string& setting, Words words) const {
    const std::filesystem::path stand_in = RELIGHT_STAND_IN_FOLDER;
    words.insert(words.begin(), {"/usr/bin/env", "LD_LIBRARY_PATH=" + stand_in.string(), setting,
                                 RELIGHT_COMMAND});
    words.insert(words.end(), {"--device", "cuda"});
    return execute(words);
  }

  std::string model(const std::string& result) const {
    return folder().write("model.py", "def forward(x): return " + result);
  }
};

TEST_F(CommandOnGpu, SaysInOneLineWhyThereIsNoGpu) {
  for (const auto& [setting, cause] : {std::pair{"FAKE_CUDA_DEVICES=0", "cuInit failed"},
                                       {"FAKE_CUDA_CAPABILITY=70", "7.5 or higher"}}) {
    const Finished finished = run_with(setting, {"run", model("x"), "f32[2]"});
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, testing::MatchesRegex(fmt::format(
                                  "relight: there is no GPU to use: [^\n]*{}[^\n]*\n", cause)));
  }
}

TEST_F(CommandOnGpu, StressesAModel) {
  const Finished finished =
      run_with("FAKE_CUDA_DEVICES=1", {"stress", model("x.add_(1).t() * x.sum()"), "f32[3,3]"});
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  EXPECT_THAT(finished.out, testing::ContainsRegex("guards +[1-9][0-9]* of"));
}

TEST_F(CommandOnGpu, PrintsResultsAndNamesRoundTrips) {
  const Finished finished =
      run_with("FAKE_CUDA_DEVICES=1", {"run", model("torch.linalg_det(x * 0) + 1"), "f32[1,1,1]",
                                       "-v", "--stats", folder().path("stats.json")});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out,
              testing::AllOf(HasSubstr("on the host: 1 x relight::lu"), HasSubstr("f32[1] [1]")));
  EXPECT_THAT(read_file(folder().path("stats.json")),
              HasSubstr(R"("round_trips":{"relight::lu":1},"launches":)"));
}

TEST_F(CommandOnGpu, ComputesOnTheHostWhatNeedsAToolkitThatIsMissing) {
  const Finished finished = run_with(
      "CUDA_HOME=" + folder().path("absent"),
      {"run", model("(x * 0).tan() + 1"), "f32[1]", "-v", "--jit", "blocking", "--repeat", "3"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, testing::EndsWith("on the host: 1 x aten::tan\nf32[1] [1]\n"));
  EXPECT_THAT(finished.err, testing::ContainsRegex("left to the interpreter: .*CUDA_HOME"));
}

TEST_F(CommandOnGpu, NeedsNoToolkitForASineOrACosine) {
  const Finished finished =
      run_with("CUDA_HOME=" + folder().path("absent"),
               {"run", model("(x * 0).cos() + (x * 0).sin()"), "f32[1]", "-v"});
  EXPECT_THAT(finished.out, testing::EndsWith("waits 0\nf32[1] [1]\n")) << finished.err;
}

TEST_F(CommandOnGpu, CachesPtxForEachComputeCapability) {
  const std::string cache = folder().path("cache");
  const auto entries_after = [&](const std::string& setting) {
    const Finished finished =
        run_with(setting, {"run", model("x * 0 + 3"), "f32[1]", "--cache-dir", cache});
    EXPECT_EQ(finished.out, "f32[1] [3]\n") << finished.err;
    return files_under(cache);
  };
  const std::vector first = entries_after("FAKE_CUDA_CAPABILITY=80");
  ASSERT_FALSE(first.empty());
  EXPECT_THAT(read_file(first.front()), HasSubstr(".target sm_80"));
  EXPECT_EQ(entries_after("FAKE_CUDA_CAPABILITY=80"), first);
  EXPECT_EQ(entries_after("FAKE_CUDA_CAPABILITY=90").size(), 2 * first.size());
}

TEST_F(CommandOnGpu, RefusesArgumentsThatDoNotFit) {
  const Finished finished = run_with("FAKE_CUDA_MEMORY=100000", {"run", model("x"), "f32[100000]"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.err, HasSubstr("out of memory"));
}

TEST_F(CommandOnGpu, MakesRoomForCublas) {
  const std::string hoarder = model("x.repeat(80, 1).sum() if x.dim() == 1 else x @ x");
  const Finished finished =
      run_with("FAKE_CUDA_MEMORY=18000000", {"run", hoarder, "f32[40000]", "then", "f32[2,2]"});
  EXPECT_EQ(finished.status, 0) << finished.err;
}

TEST_F(CommandOnGpu, TimesAModel) {
  const Finished finished = run_with(
      "FAKE_CUDA_DEVICES=1", {"bench", model("x * x + 1"), "f32[8]", "--seconds", "0", "--json"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, HasSubstr(R"("compilations":1)"));
}

using KernelsForGpu = CommandFixture;

TEST_F(KernelsForGpu, SuitTheShapeOfTheWork) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"x + 1", "f32[100]", "in 1 lanes\n"},
      {"x + 1", "f32[100,100]", "in 4 lanes\n"},
      {"x + 1", "bf16[100,100]", "in 8 lanes\n"},
      {"x.sum(1)", "f32[9000,8]", "in 1 lanes, in teams of 8\n"},
      {"x.sum(1)", "f32[900,768]", "in 4 lanes, in teams of 32\n"},
      {"x.sum(1)", "f32[900,767]", "in 1 lanes, in teams of 32\n"},
      {"x.sum(1)", "f32[6,8192]", "in 4 lanes, in teams of 256\n"},
      {"x.sum(1)", "f32[6,262144]", "in teams of 256, splitting loops\n"},
      {"x.sum(0)", "f32[9000,64]", "in 1 lanes, splitting loops\n"},
  };
  for (const auto& [result, argument, mapping] : cases) {
    const std::string model = folder().write("model.py", "def forward(x): return " + result);
    EXPECT_THAT(relight({"opt", model, argument, "--emit", "kernels", "--device", "cuda"}).out,
                HasSubstr(mapping))
        << result << " of " << argument;
  }
}

TEST_F(KernelsForGpu, LoadWideShuffleAndDoNotSpill) {
  const std::string model = folder().write("model.py", R"(
def forward(x, mask):
    y = (x * 0.125).masked_fill(mask, -1e9).softmax(-1)
    return torch.layer_norm(torch.gelu(y) + x, [256]))");
  const std::string ptx =
      relight({"opt", model, "f32[4,96,256]", "bool[4,1,256]", "--emit", "ptx", "--sm", "75"}).out;
  for (const char* instruction : {"ld.global.nc.v4.f32", "st.global.v4.f32", "shfl.sync.bfly"})
    EXPECT_THAT(ptx, HasSubstr(instruction));

  const std::string ptxas = cuda_home() + "/bin/ptxas";
  if (!std::filesystem::exists(ptxas)) GTEST_SKIP() << "needs the CUDA toolkit's " << ptxas;
  for (const char* architecture : {"-arch=sm_75", "-arch=sm_80", "-arch=sm_90"}) {
    const Finished finished = execute({ptxas, "-v", architecture, folder().write("kernel.ptx", ptx),
                                       "-o", folder().path("kernel.cubin")});
    EXPECT_THAT(finished.err, HasSubstr(" 0 bytes spill stores")) << architecture;
  }
}

}  // namespace
}  // namespace relight
