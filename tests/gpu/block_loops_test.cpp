// Loops that run as one kernel.

#include "tests/gpu/against_cpu.h"

namespace relight {
namespace {

constexpr const char* recurrence = R"(
def forward(xs, w, h):
    states = []
    for step in range(xs.size(0)):
        h = torch.tanh(xs[step] + h @ w * 0.1)
        states.append(h)
    return torch.stack(states), h)";

constexpr const char* search = R"(
def forward(x, limit: float):
    steps, large = 0, 0
    while float(x.abs().sum()) < limit:
        x = x * 1.1 + 0.01
        if bool(x.max() > 3.0):
            large += 1
        steps += 1
    return x, steps, large)";

TEST(BlockLoops, RunARecurrenceWithoutWaiting) {
  const auto call = [](int64_t steps) {
    return std::vector<Value>{wave({steps, 2, 24}), wave({24, 24}, 1), wave({2, 24}, 2)};
  };
  const CallStats stats = compare_with_cpu(recurrence, {call(40), call(1), call(0), call(57)});
  EXPECT_LE(stats.launches, 3);
  EXPECT_EQ(stats.waits, 0);
}

TEST(BlockLoops, DecideOnDataAndWaitOnlyToEnterAndToLeave) {
  const CallStats stats =
      compare_with_cpu(search, {{wave({12}), 90.0}, {wave({12}, 1), 1.0}, {wave({12}, 2), 500.0}});
  EXPECT_LE(stats.launches, 3);
  EXPECT_LE(stats.waits, 2);
}

TEST(BlockLoops, AppendNumbersAndCarryAViewOfTheirOwnResult) {
  const char* source = R"(
def forward(table, h, steps: int):
    token = torch.zeros([1], dtype=torch.int64)
    tokens: List[int] = []
    scores: List[float] = []
    for _ in range(steps):
        h = torch.tanh(h + table[token][0])
        best, token = (table @ h).unsqueeze(0).max(-1)
        tokens.append(int(token))
        scores.append(float(float(best) > 2))
    return tokens, scores, token)";
  const auto call = [](int steps) {
    return std::vector<Value>{wave({11, 16}), wave({16}, 1), steps};
  };
  const CallStats stats = compare_with_cpu(source, {call(300), call(0), call(40)});
  EXPECT_LE(stats.launches, 2);
  EXPECT_EQ(stats.waits, 1);
}

TEST(BlockLoops, KeepLittleMoreMemoryThanTheirItemsNeed) {
  const char* source = R"(
def forward(xs, steps: int):
    h = xs[0]
    states: List[Tensor] = []
    rows: List[Tensor] = []
    for outer in range(steps):
        rows.append(xs[outer])
        for inner in range(40 + outer % 2):
            h = torch.tanh(h + xs[outer])
            if inner == 3:
                states.append(h)
    return states[-1], rows[-1], len(states))";
  compare_with_cpu(source, {{wave({60, 1024}), 60}},
                   {.jit = JitMode::blocking, .memory_limit = 4 << 20}, 4);
}

TEST(BlockLoops, QueueNoMoreThanATimeLimitCanWaitFor) {
  GpuModule gpu("def forward(x, n: int):\n  for _ in range(n): x = x * 0.5 + 1\n  return x");
  for (const int steps : {40, 41, 42, 43}) gpu({wave({4}), steps});
  gpu.module.interrupter().set_time_limit(0.05);
  EXPECT_THROW(gpu({wave({4}), int64_t{1} << 50}), Interrupted);
  EXPECT_GE(gpu.stats.waits + 1, gpu.stats.launches);
}

TEST(BlockLoops, ServeChangingSizesThoughACallHasSkippedThem) {
  const auto call = [](int64_t steps, int64_t rows) {
    return std::vector<Value>{wave({steps, rows, 24}), wave({24, 24}, 1), wave({rows, 24}, 2)};
  };
  const char* source = R"(
def forward(xs, w, h):
    for step in range(xs.size(0)):
        h = torch.tanh(xs[step] + h @ w * 0.1)
    return h)";
  EXPECT_EQ(
      compare_with_cpu(source, {call(40, 2), call(40, 2), call(41, 4), call(0, 2), call(50, 3)})
          .launches,
      1);
}

TEST(BlockLoops, HandTheirLiveValuesToTheHostWhereAGuardFails) {
  // The branch is first taken long after the loop has been compiled without it.
  std::vector<std::vector<Value>> calls(6, {wave({12}), 14.0});
  calls.push_back({wave({12}), 900.0});
  EXPECT_GT(compare_with_cpu(search, calls, {.jit = JitMode::blocking}, 1).bailouts, 0);
  for (const int every : {2, 5, 11})
    compare_with_cpu(search, {{wave({12}), 90.0}},
                     {.jit = JitMode::blocking, .fail_guard_every = every});
}

TEST(BlockLoops, StopAtABadIndexBeforeALaterWrite) {
  const char* source = R"(
def forward(table, links, total, steps: int):
    at = links[:1]
    for _ in range(steps):
        total.add_(table[at].sum(0))
        at = links[at]
    return at)";
  std::vector<std::vector<Value>> calls;
  for (const int steps : {30, 31, 33, 32})
    calls.push_back({wave({4, 3}), indices({1, 2, 3, 0}), filled({3}, 0), steps});
  calls.push_back({wave({4, 3}), indices({1, 2, 3, 9}), filled({3}, 0), 30});
  compare_with_cpu(source, calls, {.jit = JitMode::blocking}, 2);
}

TEST(BlockLoops, ComeBackToTheHostSoThatATimeLimitHolds) {
  GpuModule gpu(R"(
def forward(x, decay: float):
    while bool(x.abs().max() > 0.01):
        x = x * decay
    return x)");
  for (const double decay : {0.9, 0.91, 0.92, 0.93, 0.94}) gpu({wave({12}), decay});
  gpu.module.interrupter().set_time_limit(0.05);
  EXPECT_THROW(gpu({wave({12}), 1.0}), Interrupted);
}

TEST(BlockLoops, LeaveASmallNetworkOneLaunchToo) {
  const char* source =
      "def forward(x, w): return torch.elu(torch.elu(x @ w) @ w.t()).softmax(-1) @ w";
  EXPECT_EQ(compare_with_cpu(source, {{wave({1, 48}), wave({48, 64}, 1)}}).launches, 1);
}

}  // namespace
}  // namespace relight
