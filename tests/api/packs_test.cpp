// The option `precompiled`, as a host uses it.

#include <filesystem>

#include <fmt/core.h>
#include <torch/script.h>
#include <unistd.h>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Precompiled : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder_);
    std::ofstream(model()) << source;
    const std::string command =
        fmt::format("'{}' compile '{}' 'f32[4]' --out '{}'", RELIGHT_COMMAND, model(), pack());
    // NOLINTNEXTLINE(cert-env33-c): the test has made every word of it.
    ASSERT_EQ(std::system(command.c_str()), 0);
  }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string model() const { return folder_ / "model.py"; }
  std::string pack() const { return folder_ / "model.pack"; }

  static constexpr const char* source = R"(
def forward(x):
    if x.dim() == 5:
        x = ops.host.gate(x) * 2
    return x * x + 1
)";

 private:
  const std::filesystem::path folder_ =
      fmt::format("{}relight-pack-{}", testing::TempDir(), getpid());
};

int64_t count_mappings(std::string_view word) {
  std::ifstream maps("/proc/self/maps");
  int64_t count = 0;
  for (std::string line; std::getline(maps, line);) count += line.find(word) != line.npos ? 1 : 0;
  return count;
}

TEST_F(Precompiled, CodeServesFilesBytesAndClonesAndEndsWithThem) {
  {
    Module from_bytes = load_source(source, {.precompiled = pack()});
    Module clone = Module::load(model(), {.precompiled = pack()}).clone();
    std::filesystem::remove(pack());
    EXPECT_EQ(count_mappings("relight-pack"), 2);
    for (Module* module : {&from_bytes, &clone}) {
      EXPECT_THAT(numbers_of(module->call("forward", {tensor_of({1, 2, 3, 4})})),
                  testing::ElementsAre(2, 5, 10, 17));
      EXPECT_THAT(numbers_of(module->call("forward", {tensor_of({1, 2})})),
                  testing::ElementsAre(2, 5));
    }
  }
  EXPECT_EQ(count_mappings("relight-pack"), 0);
}

TEST_F(Precompiled, IsRefusedForAnotherModel) {
  EXPECT_THAT([&] { load_model("gated_mlp", {.precompiled = pack()}); },
              ThrowsMessage<Error>(HasSubstr("model.pack: the pack was made for another model")));
}

TEST_F(Precompiled, IsRefusedWhereCustomOperatorsChangeTheCode) {
  const Operator gate = {"host::gate(Tensor x) -> Tensor",
                         [](Span<Value> given) { return given[0]; }};
  EXPECT_THAT([&] { Module::load(model(), {.operators = {gate}, .precompiled = pack()}); },
              ThrowsMessage<Error>(HasSubstr("custom operators, which forward() uses")));
}

TEST_F(Precompiled, IsOpenToHostsOfLibtorch) {
  torch::jit::Module module = torch::jit::load_precompiled(model(), pack());
  EXPECT_EQ(count_mappings("relight-pack"), 1);
  EXPECT_EQ(module.forward({torch::ones({4})}).toTensor().sum().item<float>(), 8);
}

}  // namespace
}  // namespace relight
