// What relight asks of the driver, and how it takes the driver's failures. Only the stand-in can
// tell the one and stage the other.

#include <gmock/gmock.h>

#include "runtime/support/error.h"
#include "tests/gpu/gpu_module.h"
#include "tests/gpu/stand_in.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

using DriverUse = OnStandIn;

/// Two products for cuBLAS, and two kernels.
constexpr const char* layers = "def forward(x, w): return ((x @ w).relu() @ w).amax(1) + 1";

/// Each step needs all of the one before, and is too large for one block.
constexpr const char* steps = R"(
def forward(x, a: float):
    for _ in range(3):
        x = x * a - x.mean(0) + x.mean(1, True)
    return x)";

TEST_F(DriverUse, ASettledCallIsOneGraphLaunchAndNothingElse) {
  GpuModule gpu(steps);
  const std::vector<Value> arguments = {filled({300, 300}, 1), 2.0};
  gpu.warm_up(arguments);
  restart_counts();
  const Value result = gpu(arguments);
  EXPECT_EQ(count(&FakeCudaCounters::graph_launches), 1);
  EXPECT_EQ(count(&FakeCudaCounters::commands), gpu.stats.launches);
  for (const auto counter :
       {&FakeCudaCounters::kernel_launches, &FakeCudaCounters::gemms,
        &FakeCudaCounters::synchronizations, &FakeCudaCounters::allocations,
        &FakeCudaCounters::host_to_device_copies, &FakeCudaCounters::module_loads}) {
    EXPECT_EQ(count(counter), 0);
  }
  EXPECT_EQ(last_element(result), 8);
}

TEST_F(DriverUse, AGraphServesFreshArgumentsAndResultsThatTheHostKeeps) {
  GpuModule gpu(steps);
  gpu.warm_up({filled({300, 300}, 1), 2.0});
  restart_counts();
  std::vector<Value> kept;
  for (int call = 0; call < 6; ++call) {
    kept.emplace_back(filled({300, 300}, call));
    kept.push_back(gpu({kept.back(), 2.0}));
  }
  EXPECT_EQ(count(&FakeCudaCounters::graph_launches), 6);
  EXPECT_EQ(count(&FakeCudaCounters::kernel_launches), 0);
  for (int call = 0; call < 6; ++call) EXPECT_EQ(last_element(kept[2 * call + 1]), 8 * call);
}

TEST_F(DriverUse, AReplayedCallSeesOtherTensorsAndNumbers) {
  GpuModule gpu("def forward(x, w, a: float): return ((x @ w * a).relu() @ w).amax(1)");
  const Tensor w = filled({130, 130}, 1);
  for (int call = 0; call < 24; ++call) {
    const auto x = static_cast<float>(call % 5);
    const double a = call < 12 ? 1 : 2;
    ASSERT_EQ(last_element(gpu({filled({16, 130}, x), w, a})), 130 * 130 * x * a);
  }
}

TEST_F(DriverUse, AMemoryLimitLeavesACallItsGraph) {
  Module module(Source{"test.py", steps},
                {.jit = JitMode::blocking, .device = Device::cuda, .memory_limit = 1 << 30});
  for (int call = 0; call < 8; ++call) call_forward(module, {filled({300, 300}, 1), 2.0});
  EXPECT_GT(count(&FakeCudaCounters::graph_launches), 0);
}

TEST_F(DriverUse, AVersionIsOneModule) {
  GpuModule gpu(steps);
  const std::vector<Value> arguments = {filled({310, 290}, 1), 2.0};
  gpu(arguments);
  restart_counts();
  gpu.warm_up(arguments);
  EXPECT_EQ(gpu.module.compiler_stats().compilations, 1);
  EXPECT_EQ(count(&FakeCudaCounters::module_loads), 1);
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
  EXPECT_EQ(count(&FakeCudaCounters::waits), 1);
  EXPECT_EQ(gpu.stats.waits, 1);
  EXPECT_EQ(count(&FakeCudaCounters::device_to_host_copies), 1);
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
  GpuModule gpu(steps);
  const std::vector<Value> arguments = {filled({300, 300}, 1), 2.0};
  fail_call("cuGraphInstantiateWithFlags", 1, /*out of memory*/ 2);
  gpu.warm_up(arguments);
  EXPECT_EQ(last_element(gpu(arguments)), 8);
  EXPECT_EQ(count(&FakeCudaCounters::graph_launches), 0);
}

TEST_F(DriverUse, ALostLaunchFailsOnlyItsCall) {
  GpuModule gpu("def forward(x): return x + 1", JitMode::off);
  const Tensor x = filled({8}, 1);
  fail_call("cuLaunchKernel", 1, /*out of resources*/ 701);
  EXPECT_THAT([&] { gpu({x}); }, ThrowsMessage<Error>(HasSubstr("cuLaunchKernel failed")));
  EXPECT_EQ(last_element(gpu({x})), 2);
}

}  // namespace
}  // namespace relight
