// How well kernels use memory, as far as counting can tell, and those that use tensor cores.

#include "runtime/cuda/gpu.h"
#include "runtime/tensor_copy.h"
#include "tests/gpu/against_cpu.h"
#include "tests/gpu/stand_in.h"

namespace relight {
namespace {

class KernelTraffic : public OnStandIn {
 protected:
  /// Expects one launch that touches at most so many sectors for each that its tensors have.
  static FakeCudaTraffic expect_at_most(double ratio, const std::string& source,
                                        const std::vector<Value>& arguments) {
    compare_with_cpu(source, {arguments}, {.jit = JitMode::blocking}, 3);
    GpuModule gpu(source);
    for (int call = 0; call < 3; ++call) gpu(arguments);
    gpu.module.synchronize();
    FakeCudaTraffic traffic{};
    const auto count_into = control<decltype(fake_cuda_count_traffic)>("fake_cuda_count_traffic");
    count_into(&traffic);
    const Tensor result = gpu(arguments).as_tensor();
    gpu.module.synchronize();
    count_into(nullptr);
    size_t bytes = result.storage()->size();
    for (const Value& argument : arguments) bytes += argument.as_tensor().storage()->size();
    EXPECT_EQ(gpu.stats.launches, 1);
    EXPECT_LE(32.0 * static_cast<double>(traffic.sectors) / static_cast<double>(bytes), ratio);
    return traffic;
  }
};

TEST_F(KernelTraffic, APointwiseKernelTouchesEachSectorOnce) {
  expect_at_most(1, "def forward(a, b): return torch.silu(a) * b",
                 {wave({64, 1024}), wave({64, 1024}, 1)});
}

TEST_F(KernelTraffic, RowsStayInRegisters) {
  for (const std::string layer : {"x.softmax(-1)", "torch.layer_norm(torch.gelu(x) + x, [1024])"})
    EXPECT_EQ(
        expect_at_most(1, "def forward(x): return " + layer, {wave({64, 1024})}).bank_conflicts, 0);
}

TEST_F(KernelTraffic, ATransposingCopyGoesThroughTiles) {
  EXPECT_EQ(expect_at_most(1, "def forward(x): return x.t().contiguous()", {wave({256, 384})})
                .bank_conflicts,
            0);
}

TEST_F(KernelTraffic, ADepthwiseConvolutionReadsItsPaddingInPlace) {
  // Each of the nine taps is a load, which the first-level cache is to serve.
  expect_at_most(
      8, "def forward(x, w): return torch.conv2d(x, w, None, [1, 1], [1, 1], [1, 1], 16).relu()",
      {wave({2, 16, 32, 32}), wave({16, 1, 3, 3}, 1)});
}

TEST_F(KernelTraffic, AConvolutionStoresNoWindows) {
  const FakeCudaTraffic traffic = expect_at_most(
      16, "def forward(x, w): return torch.conv2d(x, w, None, [1, 1], [1, 1]).relu()",
      {wave({2, 16, 32, 32}), wave({32, 16, 3, 3}, 1)});
  EXPECT_LE(traffic.bank_conflicts, traffic.sectors / 4);
}

class TensorCores : public testing::TestWithParam<DType> {
 protected:
  void SetUp() override {
    if (cuda::Gpu::get().compute_capability() < 80) GTEST_SKIP() << "needs compute capability 8.0";
  }

  static Tensor narrow(Sizes sizes, float phase) {
    return converted(wave(std::move(sizes), phase), GetParam());
  }

  /// Gives the launches.
  static int64_t compare(const std::string& expression, const std::vector<Value>& arguments) {
    const std::string source = "def forward(q, k, v): return " + expression;
    return compare_with_cpu(source, {arguments}, {.jit = JitMode::blocking, .tensor_cores = true},
                            3)
        .launches;
  }
};

TEST_P(TensorCores, AttendInOneLaunch) {
  for (const std::string causal : {"False", "True"}) {
    EXPECT_EQ(compare("torch.scaled_dot_product_attention(q, k, v, None, 0., " + causal + ")",
                      {narrow({1, 2, 100, 32}, 0), narrow({1, 2, 150, 32}, 1),
                       narrow({1, 2, 150, 32}, 2)}),
              1);
  }
}

TEST_P(TensorCores, ConvolveInOneLaunch) {
  EXPECT_EQ(compare("torch.conv2d(q, k, v, [1, 1], [1, 1])",
                    {narrow({2, 8, 20, 21}, 0), narrow({40, 8, 3, 3}, 1), narrow({40}, 2)}),
            1);
}

INSTANTIATE_TEST_SUITE_P(Narrow, TensorCores, testing::Values(DType::float16, DType::bfloat16),
                         [](const auto& test) { return std::string(dtype_name(test.param)); });

}  // namespace
}  // namespace relight
