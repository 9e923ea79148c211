// What warm calls allocate, and that reusing memory never shows.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <new>
#include <numeric>

#include <gtest/gtest.h>

#include "compiler/pipeline.h"
#include "interpreter/bytecode/interpreter.h"
#include "interpreter/module/module.h"
#include "interpreter/tiering/function.h"
#include "runtime/containers.h"
#include "runtime/value_text.h"

namespace {

thread_local int64_t allocations = 0;

}  // namespace

// The sanitizer brings its own operators, and without the thread's cache there is nothing to count.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
void* operator new(size_t size, std::align_val_t alignment) {
  ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(static_cast<size_t>(alignment), sizeof(void*)), size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}
void* operator new(size_t size) { return operator new(size, std::align_val_t{16}); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
#endif

namespace relight {
namespace {

const Options optimizing{.jit = JitMode::blocking, .threads = 1};

Tensor ramp(Sizes sizes, float start = 0) {
  Tensor tensor = Tensor::empty(DType::float32, std::move(sizes));
  std::iota(tensor.data<float>(), tensor.data<float>() + tensor.numel(), start);
  return tensor;
}

class WarmCalls : public testing::Test {
 protected:
  void SetUp() override {
    const int64_t before = allocations;
    const std::vector<int> probe(1);
    if (allocations == before) GTEST_SKIP() << "allocations are not counted in this build";
  }

  /// Results are dropped, so even their memory is there for the next call.
  static int64_t count_allocations(const std::string& source, const std::vector<Value>& arguments) {
    Module module(Source{"test.py", source}, optimizing);
    for (int call = 0; call < 20; ++call) module.call("forward", arguments);
    std::vector<std::vector<Value>> calls(10, arguments);
    CallStats stats;
    const int64_t before = allocations;
    for (std::vector<Value>& call : calls) module.call("forward", std::move(call), &stats);
    const int64_t count = allocations - before;
    EXPECT_TRUE(stats.optimized);
    return count;
  }
};

TEST_F(WarmCalls, AllocateNothingForKernelsViewsAndTuples) {
  EXPECT_EQ(count_allocations("def forward(x): return x + 1", {ramp({4})}), 0);
  EXPECT_EQ(count_allocations("def forward(x): return (x * 2)[1], x.t(), (x[0] + x[:, :1]).tanh()",
                              {ramp({300, 300})}),
            0);
}

TEST_F(WarmCalls, AllocateNothingForLoopsAndLocalLists) {
  const std::string source = R"(
def forward(xs, h):
    outputs: List[Tensor] = []
    for t in range(xs.size(0)):
        h = torch.tanh(h * 0.5 + xs[t])
        outputs.append(h)
    return outputs[3] + outputs[-1], outputs
)";
  EXPECT_EQ(count_allocations(source, {ramp({50, 8}), ramp({8})}), 0);
}

TEST_F(WarmCalls, AllocateNothingForProductsAndReductions) {
  const std::string source = R"(
def forward(x, w, bias):
    scores = torch.relu(torch.linear(x, w, bias)) @ w
    return int(scores.argmax(1)), scores.softmax(1), scores.sum()
)";
  EXPECT_EQ(count_allocations(source, {ramp({1, 16}), ramp({32, 16}), ramp({32})}), 0);
}

/// The results of several calls, all kept until the end, under the options.
std::string results_of(const std::string& source, const std::vector<std::vector<Value>>& calls,
                       const Options& options) {
  Module module(Source{"test.py", source}, options);
  std::vector<Value> results;
  results.reserve(calls.size());
  for (const std::vector<Value>& call : calls) results.push_back(module.call("forward", call));
  return to_literal(Value::list(std::move(results)));
}

void expect_as_interpreted(const std::string& source,
                           const std::vector<std::vector<Value>>& calls) {
  const std::string expected = results_of(source, calls, {.jit = JitMode::off});
  for (const int64_t period : {0, 5, 23}) {
    Options options = optimizing;
    options.fail_guard_every = period;
    EXPECT_EQ(results_of(source, calls, options), expected) << "failing every " << period;
  }
}

TEST(SwappedTensors, AreNeverOnesThatSomethingStillRefersTo) {
  const std::string source = R"(
def forward(x, n: int):
    kept: List[Tensor] = []
    for i in range(n):
        x = x * 0.5 + 1
        if i % 3 == 0:
            kept.append(x)
        if i % 5 == 0:
            kept.append(x[1:])
    return x, kept
)";
  const Tensor x = ramp({3});
  expect_as_interpreted(source, {{x, 40}, {x, 41}, {x, 42}, {x, 43}, {x, 1}, {x, 44}});
  EXPECT_EQ(to_literal(x), to_literal(ramp({3})));
}

TEST(SwappedTensors, KeepALoopToTwoBuffers) {
  Options in_bytecode = optimizing;
  in_bytecode.disabled_passes = {"native_loops"};
  Module module(Source{"test.py", "def forward(x):\n  for _ in range(100): x = x + 1\n  return x"},
                in_bytecode);
  for (int call = 0; call < 3; ++call) module.call("forward", {ramp({4})});
  std::vector<Value> arguments;
  const std::byte* given = arguments.emplace_back(ramp({4})).as_tensor().bytes();
  const Value result = module.call("forward", std::move(arguments));
  EXPECT_EQ(result.as_tensor().bytes(), given);
  EXPECT_EQ(to_literal(result), to_literal(ramp({4}, 100)));
}

constexpr int64_t large = 100'000;

TEST(DyingOperands, GiveTheirMemoryToLargeResults) {
  // Beyond 2^18, sin reads its operand a second time.
  const std::string source = "def forward(x): return (1 - (x * x).sin()).relu()";
  Module module(Source{"test.py", source}, {.jit = JitMode::off});
  std::vector<Value> arguments;
  const std::byte* given = arguments.emplace_back(ramp({large})).as_tensor().bytes();
  const Tensor result = module.call("forward", std::move(arguments)).as_tensor();
  EXPECT_EQ(result.bytes(), given);
  for (const int64_t index : {int64_t{3}, large / 2, large - 1}) {
    const auto x = static_cast<float>(index);
    EXPECT_NEAR(result.data<float>()[index], 1 - std::sin(x * x), 1e-6);
  }
}

TEST(DyingOperands, StayAsTheyAreIfSomethingStillRefersToThem) {
  const std::string source = R"(
def forward(x):
    listed, viewed, repeated, mirrored = x + 1, x + 2, x + 3, (x + 4).view(400, 400)
    kept = [listed, viewed[1:]]
    last = listed * 2 + viewed * 2
    for _ in range(2):
        last = repeated * 2
    across = mirrored - mirrored.t()
    return [int(t.view(-1)[1]) for t in [x, kept[0], kept[1], last, across]]
)";
  const Tensor x = ramp({160'000});
  EXPECT_EQ(results_of(source, {{x}}, {.jit = JitMode::off}), "[[1, 2, 4, 8, -399]]");
}

/// The branches go both ways, so that `a`, `b` and `c` are each stored by one group for others.
constexpr auto staged_source = R"(
def forward(x, column, flag: int):
    a = torch.tanh(x)
    if flag:
        y = a * column
    else:
        y = a - column
    b = torch.sigmoid(y)
    if flag:
        z = b * 2 + a
    else:
        z = b * 3
    c = torch.exp(z)
    if flag:
        return c + 1
    return c - 1
)";

TEST(Arena, HoldsWhatOnlyKernelsReadAndSharesItsBuffers) {
  Module module(Source{"test.py", staged_source}, {.hot_after = 9});
  for (const int flag : {1, 0}) module.call("forward", {ramp({8}), ramp({4, 1}), flag});
  const std::unique_ptr<Graph> graph = module.method("forward").profiled_graph();
  optimize(*graph);
  const Backend cpu;
  const MemoryPlan plan = plan_memory(*graph, Lifetimes(*graph), cpu);
  EXPECT_EQ(plan.buffer_of.size(), 3U);
  EXPECT_EQ(plan.buffer_count, 2U);
}

TEST(Bytecode, RunsOnceItsGraphIsGone) {
  const std::string source = "def forward(x, n: int): return (x * 2)[1:].cumsum(0)[n] + 1";
  Module module(Source{"test.py", source}, {.hot_after = 9});
  for (const int size : {3, 4}) module.call("forward", {ramp({size}), size - 2});
  std::unique_ptr<Graph> graph = module.method("forward").profiled_graph();
  optimize(*graph);
  const Backend backend = make_backend(Target::host());
  const Bytecode code = compile_optimized(*graph, backend);
  graph = nullptr;

  const auto run = [&](std::vector<Value> arguments) {
    CallStats stats;
    GuardStress no_stress(0);
    Context context{.stats = stats, .stress = &no_stress};
    return interpret(code, arguments, context);
  };
  EXPECT_EQ(to_text(std::get<Value>(run({ramp({6}), 2}))),
            to_text(module.call("forward", {ramp({6}), 2})));
  EXPECT_EQ(std::get<Transfer>(run({ramp({2, 6}), 0})).resume_index, 0U);
}

TEST(Arena, GrowsWithSymbolicSizes) {
  std::vector<std::vector<Value>> calls;
  for (const int64_t size : {2, 3, 4, 5, 90, 2, 33, 7}) {
    calls.push_back({ramp({size}), ramp({size + 1, 1}), size % 2});
  }
  expect_as_interpreted(staged_source, calls);
}

}  // namespace
}  // namespace relight
