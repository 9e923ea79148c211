// What relight asks of the driver, and how it takes the driver's failures. Only the stand-in can
// tell the one and stage the other.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "runtime/support/error.h"
#include "tests/fake_cuda/controls.h"
#include "tests/gpu/gpu_module.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

template <class Function>
Function* control(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name));
}

class DriverUse : public testing::Test {
 protected:
  void SetUp() override {
    if (read_counters_ == nullptr) GTEST_SKIP() << "needs the stand-in driver";
    restart_counts();
  }

  void restart_counts() { read_counters_(&start_); }
  int64_t count(int64_t FakeCudaCounters::* counter) const {
    FakeCudaCounters now{};
    read_counters_(&now);
    return now.*counter - start_.*counter;
  }
  static void fail_call(const char* function, int64_t nth, int status) {
    control<decltype(fake_cuda_fail_call)>("fake_cuda_fail_call")(function, nth, status);
  }

 private:
  decltype(fake_cuda_read_counters)* read_counters_ =
      control<decltype(fake_cuda_read_counters)>("fake_cuda_read_counters");
  FakeCudaCounters start_{};
};

/// Two products for cuBLAS, and two kernels.
constexpr const char* layers = "def forward(x, w): return ((x @ w).relu() @ w).amax(1) + 1";

TEST_F(DriverUse, ASettledCallIsOneGraphLaunchAndNothingElse) {
  GpuModule gpu(layers);
  const std::vector<Value> arguments = {filled({16, 130}, 1), filled({130, 130}, 1)};
  gpu.warm_up(arguments);
  restart_counts();
  const Value result = gpu(arguments);
  EXPECT_EQ(count(&FakeCudaCounters::graph_launches), 1);
  for (const auto counter :
       {&FakeCudaCounters::kernel_launches, &FakeCudaCounters::gemms,
        &FakeCudaCounters::synchronizations, &FakeCudaCounters::allocations,
        &FakeCudaCounters::host_to_device_copies, &FakeCudaCounters::module_loads}) {
    EXPECT_EQ(count(counter), 0);
  }
  EXPECT_EQ(last_element(result), 130 * 130 + 1);
}

TEST_F(DriverUse, AReplayedCallSeesOtherTensorsAndNumbers) {
  GpuModule gpu("def forward(x, w, a: float): return ((x @ w * a).relu() @ w).amax(1)");
  const Tensor w = filled({130, 130}, 1);
  for (int call = 0; call < 24; ++call) {
    const auto x = static_cast<float>(call % 5);
    const double a = call < 12 ? 1 : 2;
    ASSERT_EQ(last_element(gpu({filled({16, 130}, x), w, a})), 130 * 130 * x * a);
  }
  EXPECT_GT(count(&FakeCudaCounters::graph_launches), 0);
}

TEST_F(DriverUse, ABailoutNeitherWaitsNorCopies) {
  GpuModule gpu(layers);
  const Tensor w = filled({130, 130}, 1);
  gpu.warm_up({filled({16, 130}, 1), w});
  const Tensor other = filled({3, 130}, 1);
  gpu.module.move_to_device(other);
  restart_counts();
  const Value result = gpu({other, w});
  EXPECT_EQ(gpu.stats.bailouts, 1);
  EXPECT_EQ(count(&FakeCudaCounters::synchronizations), 0);
  EXPECT_EQ(count(&FakeCudaCounters::host_to_device_copies), 0);
  EXPECT_EQ(last_element(result), 130 * 130 + 1);
}

TEST_F(DriverUse, TheInterpretersKernelsServeOtherSizesAndNumbers) {
  GpuModule gpu("def forward(x, a: float): return (x * a).sum(1)", JitMode::off);
  gpu({filled({9, 20}, 1), 1.0});
  restart_counts();
  for (int64_t rows = 10; rows < 20; ++rows)
    EXPECT_EQ(last_element(gpu({filled({rows, 20 + rows}, 1), 0.5 * rows})),
              0.5 * rows * (20 + rows));
  EXPECT_EQ(count(&FakeCudaCounters::module_loads), 0);
}

TEST_F(DriverUse, ALookupWaitsOnlyAtTheEndOfTheCall) {
  GpuModule gpu(
      "def forward(table, tokens, w): return (torch.embedding(table, tokens) @ w).relu() @ w");
  const std::vector<Value> arguments = {filled({5, 130}, 1), indices(std::vector<int64_t>(16, 3)),
                                        filled({130, 130}, 1)};
  gpu.warm_up(arguments);
  restart_counts();
  gpu(arguments);
  EXPECT_EQ(count(&FakeCudaCounters::graph_launches), 1);
  EXPECT_EQ(count(&FakeCudaCounters::gemms), 0);
  EXPECT_EQ(count(&FakeCudaCounters::device_to_host_copies), 1);
}

TEST_F(DriverUse, CachedMemoryIsGivenBackWhenTheDeviceRunsOut) {
  GpuModule gpu("def forward(x, n: int): return x.repeat(n).sum()", JitMode::off);
  const Tensor x = filled({8}, 1);
  gpu({x, 3000});
  restart_counts();
  fail_call("cuMemAlloc_v2", 1, /*out of memory*/ 2);
  EXPECT_EQ(last_element(gpu({x, 7777})), 8 * 7777);
  EXPECT_GT(count(&FakeCudaCounters::frees), 0);
}

TEST_F(DriverUse, ACallThatRunsOutOfMemoryFailsAndTheNextWorks) {
  GpuModule gpu("def forward(x, n: int): return x.repeat(n).sum()");
  const Tensor x = filled({8}, 1);
  const auto huge_call = [&] { gpu({x, int64_t{1} << 40}); };
  for (int round = 0; round < 4; ++round) {
    EXPECT_THAT(huge_call, ThrowsMessage<Error>(HasSubstr("out of memory")));
    EXPECT_EQ(last_element(gpu({x, 5 + round})), 40 + 8 * round);
  }
}

TEST_F(DriverUse, LaunchesGoOneByOneWhereAGraphCannotBeMade) {
  GpuModule gpu("def forward(x, w): return ((x @ w).abs() @ w).amin(1) + 2");
  const std::vector<Value> arguments = {filled({16, 131}, 1), filled({131, 131}, 1)};
  fail_call("cuGraphInstantiateWithFlags", 1, /*out of memory*/ 2);
  gpu.warm_up(arguments);
  EXPECT_EQ(last_element(gpu(arguments)), 131 * 131 + 2);
  EXPECT_EQ(count(&FakeCudaCounters::graph_launches), 0);
}

using DriverUseDeathTest = DriverUse;

// In a process of its own, since the stream stays broken.
TEST_F(DriverUseDeathTest, ALostLaunchFailsItsCallAndAllLaterOnes) {
  const auto lose_a_launch = [] {
    GpuModule gpu("def forward(x): return x + 1", JitMode::off);
    const Tensor x = filled({8}, 1);
    fail_call("cuLaunchKernel", 1, /*out of resources*/ 701);
    for (int call = 0; call < 2; ++call) {
      try {
        gpu({x});
      } catch (const Error& error) {
        fmt::print(stderr, "{}: {}\n", call, error.what());
      }
    }
    std::_Exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(lose_a_launch(), testing::ExitedWithCode(0),
              "0: cuLaunchKernel failed.*1: cuLaunchKernel failed");
}

}  // namespace
}  // namespace relight
