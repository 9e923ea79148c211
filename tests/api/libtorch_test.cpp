// Where libtorch's headers do what no recording of libtorch can show: they refuse, or use a GPU.

#include <thread>

#include <torch/script.h>

#include "tests/api/gpu_host.h"

namespace {

torch::jit::Module hosted() { return torch::jit::load(relight::fixture("archives/hosted.pt")); }
torch::Tensor variable() { return torch::tensor({{0.5, -1., 2.}}, torch::requires_grad()); }

auto refuses(const char* text) {
  return testing::ThrowsMessage<c10::Error>(testing::HasSubstr(text));
}

TEST(Libtorch, RefusesByNameWhatItLacks) {
  torch::jit::Module module = hosted();
  module.eval();
  EXPECT_THAT([&] { module.save("unwritten.pt"); }, refuses("Module::save"));
  EXPECT_THAT([&] { module.train(); }, refuses("cannot be turned on"));
  EXPECT_THAT([&] { module.parameters().front().grad(); }, refuses("by a module's weights"));
  EXPECT_THAT([&] { module.attr("labels").toList().clear(); }, refuses("setattr"));
  EXPECT_THAT([&] { module.attr("body").toModule().to(torch::kDouble); }, refuses("whole model"));
  EXPECT_THAT([&] { module.forward({module}); }, refuses("pass a module"));
  EXPECT_THAT([&] { module.to(torch::kMPS); }, refuses("mps"));
  EXPECT_THAT([] { torch::jit::Module().eval(); }, refuses("not been loaded"));

  const torch::Tensor x = variable();
  EXPECT_THAT([&] { module.forward({x}).toTensor().sum().backward({}, true, true); },
              refuses("create_graph"));
  const c10::Dict<std::string, torch::Tensor> table;
  table.insert("x", x * 2);
  EXPECT_THAT([&] { module.run_method("record", table, c10::List<int64_t>(), 0); },
              refuses("writes an argument"));
}

TEST(Libtorch, ThreadsDifferentiateThroughOneModule) {
  torch::jit::Module module = hosted();
  const torch::Tensor shared = torch::ones({2, 3})[0];
  const auto slope_at = [&](int scale) {
    const torch::Tensor x = variable();
    module.run_method("energy", x * scale, shared).toTensor().backward();
    return x.grad();
  };
  const std::vector expected = {slope_at(0), slope_at(1), slope_at(2)};
  std::vector<std::jthread> threads;
  threads.reserve(expected.size());
  for (int scale = 0; scale < 3; ++scale) {
    threads.emplace_back([&, scale] {
      for (int step = 0; step < 200; ++step)
        EXPECT_TRUE(slope_at(scale).allclose(expected[scale], 1e-4));
    });
  }
}

using GpuLibtorch = relight::GpuHost;

TEST_F(GpuLibtorch, MovesTensorsAndModules) {
  ASSERT_TRUE(torch::cuda::is_available());
  const torch::Tensor x = torch::arange(6, torch::kFloat).view({2, 3});
  const torch::Tensor y =
      (x.cuda() * 2 + torch::ones({3}, torch::kCUDA)).index({torch::tensor({1, 0})});
  EXPECT_EQ(y.device(), torch::Device(torch::kCUDA, 0));
  EXPECT_TRUE(y.cpu().equal((x * 2 + 1).flip(0)));
  EXPECT_EQ(y.sum().item<float>(), 36);
  EXPECT_TRUE(torch::zeros({2, 3}).copy_(y).equal(y.to(torch::kCPU)));
  EXPECT_TRUE(torch::tensor({1, 2}, torch::kCUDA).to(torch::kHalf).is_cuda());

  torch::jit::Module module = hosted();
  const torch::Tensor expected = module.forward({x}).toTensor();
  module.to(torch::kCUDA);
  EXPECT_TRUE(module.forward({x.cuda()}).toTensor().cpu().allclose(expected, 1e-4));
  torch::cuda::synchronize();
  module.to(torch::kCPU);
  EXPECT_TRUE(module.forward({x}).toTensor().equal(expected));
}

TEST_F(GpuLibtorch, BringsGradientsBackToWhereTheirTensorsAre) {
  torch::jit::Module module = hosted();
  const auto slope_on = [&](torch::Device device) {
    module.to(device);
    const torch::Tensor x = variable();
    const torch::Tensor moved = x.sin().to(device);
    (module.run_method("energy", moved, moved * 2).toTensor().cpu() * 3).backward();
    return x.grad();
  };
  const torch::Tensor expected = slope_on(torch::kCPU);
  for (const auto device : {torch::kCUDA, torch::kCUDA, torch::kCUDA, torch::kCUDA, torch::kCPU}) {
    const torch::Tensor found = slope_on(device);
    ASSERT_TRUE(found.is_cpu());
    EXPECT_TRUE(found.allclose(expected, 1e-4));
  }
  module.to(torch::kCUDA);
  EXPECT_THAT([&] { module.forward({variable()}); }, refuses("on the module's device"));
}

}  // namespace
