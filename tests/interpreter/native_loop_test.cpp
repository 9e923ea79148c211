// Loops that run as machine code, against the interpreter.

#include <thread>

#include <gmock/gmock.h>

#include "interpreter/events.h"
#include "tests/interpreter/tier_comparison.h"

namespace relight {
namespace {

using Calls = std::vector<std::vector<Value>>;

/// An observer sees a native loop as one step.
Options counting_native_loops(int& count) {
  return {.observer = [&count](const Event& event) {
    const auto* step = std::get_if<Event::Stepped>(&event.what);
    count += step != nullptr && step->node->is(NodeKind::loop) ? 1 : 0;
  }};
}

/// Makes the calls as they are, and again with guards that fail although they hold.
template <class MakeArguments>
void expect_native(const std::string& source, int calls, MakeArguments arguments_for) {
  int native_runs = 0;
  compare_tiers(source, calls, arguments_for, counting_native_loops(native_runs));
  EXPECT_GT(native_runs, 0) << source;
  for (const int64_t period : {2, 7, 50})
    compare_tiers(source, calls, arguments_for, {.fail_guard_every = period});
}

void expect_native(const std::string& source, const Calls& calls) {
  expect_native(source, static_cast<int>(calls.size()), [&](int call) { return calls[call]; });
}

TEST(NativeLoop, ComputesOnNumbersThroughBranchesAndInnerLoops) {
  expect_native(R"(
def forward(count: int):
    longest, total = 0, 0.5
    for start in range(1, count):
        n, steps = start, 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        longest = max(longest, steps)
        total += math.sqrt(float(steps)) - math.floor(total / 7)
    return longest, total
)",
                {{40}, {45}, {60}, {0}, {2}, {100}});
}

TEST(NativeLoop, AgreesOnEachOperatorAtTheEdgesOfItsNumbers) {
  constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Calls integers = {{7, 2},  {-7, 2},      {7, -2},     {-7, -2},     {0, 5},  {5, 0},
                          {1, 63}, {lowest, -1}, {lowest, 1}, {-1, lowest}, {3, 64}, {6, 3}};
  const Calls floats = {{7.5, 2.0},  {-7.5, 2.0},        {2.5, -2.0},      {-0.0, 0.0},
                        {1.0, 0.0},  {infinity, 2.0},    {2.0, -infinity}, {std::nan(""), 1.0},
                        {1e19, 3.0}, {1.0, std::nan("")}};
  const auto check = [](const char* type, const char* expression, const Calls& calls) {
    // The swap keeps the expression from being hoisted, and undoes itself.
    const std::string source = fmt::format(R"(
def forward(a: {0}, b: {0}):
    result = {1}
    count = 0
    while count < 3:
        result = {1}
        a, b = (a, b) if count < 9 else (b, a)
        count += 1
    return result
)",
                                           type, expression);
    int native_runs = 0;
    compare_tiers(
        source, static_cast<int>(2 * calls.size()),
        [&](int call) { return calls[call % calls.size()]; }, counting_native_loops(native_runs));
    EXPECT_GT(native_runs, 0) << source;
  };
  for (const char* expression : {"a * b - a", "a // b", "a % b", "a / b", "abs(a) + min(a, b)",
                                 "(a ^ b) & (a | 5)", "a << b", "a >> b", "float(a) < b"})
    check("int", expression, integers);
  for (const char* expression : {"a / b", "a // b", "a % b", "a ** b", "min(a, b)", "max(a, b)",
                                 "int(a)", "math.ceil(a)", "round(a)", "math.log(a)", "a != b"})
    check("float", expression, floats);
}

TEST(NativeLoop, ReadsAndWritesElements) {
  const std::string source = R"(
def forward(x, y):
    state = 0.
    for t in range(x.size(0)):
        state = float(x[t]) + 0.5 * state if bool(x[t] > -0.5) else 0.
        y[t] = state
    return state
)";
  expect_native(source, 7, [](int call) {
    // In the sixth call, `y` is too short, and keeps what was written before the error.
    return exact_tensors({{40 + call}, {call == 5 ? 20 : 50}}, call);
  });
}

TEST(NativeLoop, SeesItsOwnWritesUnderAnotherName) {
  const std::string source = R"(
def forward(x, y):
    for t in range(1, x.size(0)):
        y[t] = float(x[t - 1]) + float(x[t])
)";
  expect_native(source, 6, [](int call) {
    std::vector<Value> tensors = exact_tensors({{40}, {40}}, call);
    if (call >= 4) tensors[1] = tensors[0];
    return tensors;
  });
}

TEST(NativeLoop, HandsItsTensorsToAnExitAndToAList) {
  const std::string source = R"(
def forward(xs, a, b):
    kept: List[Tensor] = []
    for t in range(xs.size(0)):
        a, b = (b + xs[t]).clamp(-4, 4), a
        if float(a[0]) > 3.5:
            kept.append(a)
            b = b.view(2, -1).t().flatten()
    return a, b, kept
)";
  expect_native(source, 9,
                [](int call) { return exact_tensors({{40 + 30 * call, 8}, {8}, {8}}, call); });
}

TEST(NativeLoop, KeepsTheIdentityOfATensorWithTwoNames) {
  const std::string source = R"(
def forward(x, count: int):
    y = x
    for _ in range(count):
        x = x * 0.5 + 1
        y = x
    y.add_(1)
    return x, x is y
)";
  expect_native(source, 6, [](int call) {
    return std::vector<Value>{exact_tensors({{5}}, call).front(), call == 4 ? 0 : 40 + call};
  });
}

TEST(NativeLoop, WritesItsPartsIntoPlaceAndListsThemForAnExit) {
  for (const char* joined : {"stack(hs)", "stack(hs, -1)", "cat(hs)", "cat(hs, 1)"}) {
    const std::string source = fmt::format(R"(
def forward(xs, h, limit: float):
    hs: List[Tensor] = []
    sums: List[Tensor] = []
    for t in range(xs.size(0)):
        h = (h + xs[t]).clamp(-3, 3)
        hs.append(h)
        if float(h[0, 0]) + t / 16 > limit:
            h = -h
        sums.append(h.sum())
    return torch.{}, torch.stack(sums)
)",
                                           joined);
    const auto arguments = [](int call) {
      std::vector<Value> values = exact_tensors({{call == 6 ? 1 : 40 + call, 2, 5}, {2, 5}}, call);
      values.emplace_back(call < 7 ? 99.0 : 3.0);
      return values;
    };
    EXPECT_EQ(compare_tiers(source, 5, arguments).interpreted_ops, 0) << source;
    expect_native(source, 9, arguments);
  }
}

TEST(NativeLoop, KeepsAListOfPartsThatABranchNeverTakenCouldWrite) {
  const std::string source = R"(
def forward(xs, h, limit: float):
    hs: List[Tensor] = []
    for t in range(xs.size(0)):
        h = h + xs[t]
        hs.append(h)
        if t > limit:
            h.zero_()
    return torch.stack(hs)
)";
  expect_native(source, 5, [](int call) {
    std::vector<Value> values = exact_tensors({{40, 5}, {5}}, call);
    values.emplace_back(call < 4 ? 99.0 : 20.0);
    return values;
  });
}

TEST(NativeLoop, TakesNestedShortLoopsThatWouldUnrollToAHugeGraph) {
  std::string source = "def forward(x):\n";
  std::string indent = " ";
  for (int depth = 0; depth < 6; ++depth, indent += ' ') source += indent + "for _ in range(4):\n";
  source += indent + "x = 2 - x\n return x\n";
  int native_runs = 0;
  Options options = counting_native_loops(native_runs);
  options.jit = JitMode::blocking;
  options.hot_loop_after = 1'000'000;
  options.verify = false;
  Module module(Source{"test", source}, options);
  const Value x = exact_tensors({{8}}, 1).front();
  for (int call = 0; call < 2; ++call) module.call("forward", {x});
  EXPECT_EQ(to_literal(module.call("forward", {x})), to_literal(x));
  EXPECT_EQ(native_runs, 1);
}

constexpr const char* endless = R"(
def forward(count: int):
    n = 0
    while n != count:
        n = (n + 1) % 1000
    return n
)";

TEST(NativeLoop, EndsAtTheTimeLimit) {
  Module module(Source{"test", endless}, {.jit = JitMode::blocking});
  for (const int count : {500, 600, 700}) module.call("forward", {count});
  module.interrupter().set_time_limit(0.02);
  EXPECT_THROW(module.call("forward", {-1}), Interrupted);
  module.interrupter().set_time_limit(0);
  EXPECT_EQ(module.call("forward", {999}).as_int(), 999);
}

TEST(NativeLoop, EndsWhenItIsCancelled) {
  Module module(Source{"test", endless}, {.jit = JitMode::blocking});
  for (const int count : {500, 600, 700}) module.call("forward", {count});
  const std::jthread canceller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      module.interrupter().cancel();
    }
  });
  EXPECT_THROW(module.call("forward", {-1}), Interrupted);
}

}  // namespace
}  // namespace relight
