// What a host sees of a module on a GPU.

#include <atomic>
#include <thread>

#include <gmock/gmock.h>

#include "runtime/cuda/stream.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"
#include "tests/gpu/gpu_module.h"

namespace relight {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::ThrowsMessage;

class Tiers : public testing::TestWithParam<JitMode> {};

TEST_P(Tiers, TellTheProgramWhereItsTensorsAre) {
  GpuModule gpu("def forward(x): return x.is_cuda, (x + 1).is_cpu, str(x.device)", GetParam());
  gpu.warm_up({filled({3}, 1)});
  EXPECT_EQ(to_text(gpu({filled({3}, 1)})), "(True, False, cuda:0)");
}

TEST_P(Tiers, HoldTensorsOnTheCpuToo) {
  GpuModule gpu(R"(
def forward(x):
    y = x.cpu()
    y.add_(1)
    two = torch.tensor(2.0, device=y.device)
    return x * two, y, y.is_cuda, y.cuda() + x)",
                GetParam());
  gpu.warm_up({filled({3}, 1)});
  const std::vector<Value> results = gpu({filled({3}, 1)}).as_tuple();
  EXPECT_EQ(last_element(results[0]), 2);
  EXPECT_EQ(results[1].as_tensor().stream(), nullptr);
  EXPECT_EQ(last_element(results[1]), 2);
  EXPECT_FALSE(results[2].as_bool());
  EXPECT_EQ(last_element(results[3]), 3);
  if (GetParam() != JitMode::off) EXPECT_EQ(gpu.stats.waits, 1);
}

TEST_P(Tiers, NameTheOperatorsThatRanOnTheHost) {
  GpuModule gpu("def forward(x): return torch.linalg_det(x * 2) + 1", GetParam());
  gpu.warm_up({filled({1, 1}, 1)});
  EXPECT_EQ(last_element(gpu({filled({1, 1}, 1)})), 3);
  EXPECT_THAT(gpu.stats.round_trips, ElementsAre(Pair("relight::lu", 1)));
}

TEST_P(Tiers, KeepTheUsualLayersOnTheGpu) {
  GpuModule gpu(R"(
def forward(x, w, b, tokens):
    y = torch.conv2d(x, w, b, [2, 1], [1, 2], [1, 2], 2)
    y = torch.batch_norm(y, b, b, b, b, False, 0.1, 3., False)
    y = torch.linear(torch.embedding(y.flatten(0, 2), tokens), y[0, 0], y[0, 0, :, 0])
    return torch.cat([y.softmax(-1), torch.layer_norm(y, [3]), y], 1))",
                GetParam());
  const std::vector<Value> arguments = {filled({2, 4, 5, 6}, 1), filled({6, 2, 3, 3}, 1),
                                        filled({6}, 1), indices({1, 4})};
  gpu.warm_up(arguments);
  // Rows of the image are 4, 4, 6, 6, 4, 4 at its edge, and 6, 6, 9, 9, 6, 6 inside.
  EXPECT_EQ(last_element(gpu(arguments)), (4 * 5 * 7 + 2 * 7 * 10) + 5);
  EXPECT_THAT(gpu.stats.round_trips, IsEmpty());
}

TEST_P(Tiers, ReportABadIndexBeforeAnyLaterWrite) {
  GpuModule gpu(R"(
def forward(table, tokens, total):
    rows = torch.embedding(table, tokens)
    total.add_(rows.sum()))",
                GetParam());
  const Tensor total = filled({}, 0);
  gpu.warm_up({filled({5, 2}, 1), indices({1, 4}), total});
  const auto bad_call = [&] { gpu({filled({5, 2}, 1), indices({1, 5}), total}); };
  EXPECT_THAT(bad_call,
              ThrowsMessage<Error>(AllOf(HasSubstr("index 5 is out of bounds"),
                                         HasSubstr("test.py:3"), Not(HasSubstr("test.py:4")))));
  EXPECT_EQ(last_element(total), 32);
  gpu({filled({5, 2}, 1), indices({0, 0}), total});
  EXPECT_EQ(last_element(total), 36);
}

TEST_P(Tiers, ReportABadIndexAtTheEndAndAheadOfALaterError) {
  GpuModule gpu("def forward(x, i, n: int): return x[i].view(n)", GetParam());
  gpu.warm_up({filled({5}, 1), indices({1, -5}), 2});
  for (const int size : {2, 3}) {
    const auto bad_call = [&] { gpu({filled({5}, 1), indices({1, -6}), size}); };
    EXPECT_THAT(bad_call, ThrowsMessage<Error>(HasSubstr("index -6 is out of bounds")));
  }
}

TEST_P(Tiers, ReadTheOldValuesInACopyThatOverlaps) {
  GpuModule gpu("def forward(x): x[1:] = x[:-1]", GetParam());
  std::vector<int64_t> numbers(3000);
  for (int64_t next = 0; int64_t& number : numbers) number = next++;
  const Tensor x = indices(numbers);
  gpu.warm_up({x});
  for (int64_t index = 0; const Value& element : tensor_elements(x))
    ASSERT_EQ(element.as_int(), std::max<int64_t>(index++ - 8, 0));
}

TEST_P(Tiers, TakeViewsThatAreNotAligned) {
  GpuModule gpu("def forward(x): return (x * 2).sum(1), x + 1", GetParam());
  const Tensor whole = filled({4100}, 1);
  for (const int64_t offset : {0, 0, 0, 1, 2, 4}) {
    const Value result = gpu({whole.view({DType::float32, {8, 512}, {512, 1}, offset})});
    EXPECT_EQ(last_element(result.as_tuple()[0]), 1024);
    EXPECT_EQ(last_element(result.as_tuple()[1]), 2);
    EXPECT_EQ(gpu.stats.bailouts, 0);
  }
}

TEST_P(Tiers, ReduceFewLongRowsAndColumns) {
  GpuModule gpu("def forward(x, y): return x.softmax(1), x.sum(), y.mean(0)", GetParam());
  for (int call = 0; call < 3; ++call) {
    const Value result = gpu({filled({2, 1 << 17}, 3), filled({5000, 40}, 7)});
    EXPECT_EQ(last_element(result.as_tuple()[0]), 0x1p-17);
    EXPECT_EQ(last_element(result.as_tuple()[1]), 3 << 18);
    EXPECT_EQ(last_element(result.as_tuple()[2]), 7);
  }
}

TEST_P(Tiers, AddABiasBeforeRoundingToSixteenBits) {
  GpuModule gpu("def forward(x, b): return torch.conv1d(x.half(), x.half(), b.half(), groups=1)",
                GetParam());
  const std::vector<Value> arguments = {filled({3, 2, 1}, 200), filled({3}, -60000)};
  gpu.warm_up(arguments);
  EXPECT_EQ(last_element(gpu(arguments)), 20000);
}

TEST_P(Tiers, ScaleTheAddendOfAProductOfNothing) {
  GpuModule gpu("def forward(c, a): return torch.addmm(c, a, a.t(), beta=3)", GetParam());
  gpu.warm_up({filled({2}, 2), filled({2, 0}, 0)});
  EXPECT_EQ(last_element(gpu({filled({2}, 2), filled({2, 0}, 0)})), 6);
}

INSTANTIATE_TEST_SUITE_P(Both, Tiers, testing::Values(JitMode::off, JitMode::blocking),
                         [](const auto& test) {
                           return test.param == JitMode::off ? "Interpreted" : "Optimized";
                         });

TEST(Calls, RunSoftmaxAndLayerNormAsOneKernelEach) {
  for (const char* layer : {"(x * 2).softmax(-1)", "torch.layer_norm(x + x, [768]).relu()"}) {
    GpuModule gpu(std::string("def forward(x): return ") + layer);
    gpu.warm_up({filled({9, 768}, 1)});
    EXPECT_EQ(gpu.stats.kernels, 1) << layer;
    EXPECT_EQ(gpu.stats.interpreted_ops, 0) << layer;
  }
}

TEST(Calls, KeepAnOperatorsKernelsAfterCallsThatHaveNone) {
  GpuModule gpu("def forward(a): return a % a", JitMode::off);
  for (Sizes sizes = {1}; sizes.size() < 12; sizes.push_back(1))
    gpu({converted(filled(sizes, 1), DType::int64)});
  gpu({filled({3}, 1)});
  EXPECT_THAT(gpu.stats.round_trips, IsEmpty());
}

TEST(Calls, RefuseATensorOnAnotherDevice) {
  const std::string source = "def forward(x: List[Tensor]): return x[0] + 1";
  GpuModule gpu(source);
  Module cpu(Source{"test.py", source}, {});
  const Value list = Value::list({filled({3}, 1)});
  EXPECT_THAT([&] { gpu.module.call("forward", {list}); },
              ThrowsMessage<Error>(HasSubstr("not on the module's device")));
  gpu({list});
  EXPECT_THAT([&] { cpu.call("forward", {list}); },
              ThrowsMessage<Error>(HasSubstr("not on the module's device")));
  EXPECT_EQ(last_element(call_forward(cpu, {list})), 2);
}

TEST(Calls, RunOnTheHostsStream) {
  const cuda::Gpu& device = cuda::Gpu::get();
  const cuda::Gpu::Current current(device);
  cuda::StreamHandle own = nullptr;
  device.driver().create_stream(&own, cuda::non_blocking_stream);
  // Null is the legacy stream.
  for (const cuda::StreamHandle stream : {own, cuda::StreamHandle()}) {
    GpuModule gpu("def forward(x): return ((x @ x).relu() @ x + 1).sum()", JitMode::blocking,
                  stream);
    const Tensor x = filled({130, 130}, 1);
    gpu.warm_up({x});
    const Tensor result = gpu({x}).as_tensor();
    float seen = 0;
    device.driver().download(reinterpret_cast<std::byte*>(&seen), result.bytes(), sizeof(seen),
                             stream);
    device.driver().synchronize(stream);
    EXPECT_NEAR(seen, 130.0 * 130 * (130 * 130 + 1), 300);
  }
}

TEST(Calls, ComeFromManyThreadsWhileItCompilesInTheBackground) {
  GpuModule gpu("def forward(x): return (x @ x.t()).relu().sum(1) + 1", JitMode::background);
  std::atomic<int> wrong = 0;
  const auto make_calls = [&](int64_t rows) {
    for (int call = 0; call < 40; ++call) {
      wrong +=
          last_element(call_forward(gpu.module, {filled({rows, 8}, 1)})) == 8.0 * rows + 1 ? 0 : 1;
      if (call == 20) gpu.module.wait_for_compiler();
    }
  };
  {
    const std::jthread first(make_calls, 3);
    const std::jthread second(make_calls, 5);
    make_calls(7);
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_GT(gpu.module.compiler_stats().compilations, 0);
  EXPECT_EQ(gpu.module.compiler_stats().failure, "");
}

}  // namespace
}  // namespace relight
