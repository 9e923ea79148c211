#include <gmock/gmock.h>

#include "interpreter/events.h"
#include "interpreter/module/module.h"
#include "runtime/containers.h"
#include "runtime/value_text.h"
#include "tests/support/files.h"
#include "tests/support/script.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Tensor ones(int64_t count) {
  const Tensor tensor = Tensor::empty(DType::float32, {count});
  std::fill_n(tensor.data<float>(), count, 1.0F);
  return tensor;
}

std::string nest(const std::string& wrapped, const std::string& result) {
  return fmt::format(R"(
class Link:
  def __init__(self, rest: Any):
    self.rest = rest
def forward(depth: int):
  x = torch.jit.annotate(Any, None)
  for _ in range(depth):
    x = {}
  return {}
)",
                     wrapped, result);
}

TEST(DeepValues, AreDestroyedWithoutRecursion) {
  for (const char* wrapped : {"[x]", "(x, 1)", "{'rest': x}", "Link(x)"}) {
    EXPECT_FALSE(run_script(nest(wrapped, "x"), {100'000}).is_none());
  }
}

TEST(DeepValues, AreRefusedByWhatWalksThem) {
  EXPECT_EQ(run_script(nest("[x]", "str(x)"), {2}).as_string(), "[[None]]");
  const auto too_deep = ThrowsMessage<Error>(HasSubstr("nested more than 256 deep"));
  EXPECT_THAT([] { run_script(nest("[x]", "str(x)"), {300}); }, too_deep);
  EXPECT_THAT([] { run_script(nest("(x,)", "hash(x)"), {300}); }, too_deep);

  const Value cycle = Value::list({});
  cycle.as_list().items.push_back(cycle);
  EXPECT_THAT([&] { run_script("def forward(x: Any): print(x)", {cycle}); }, too_deep);
  EXPECT_THAT([&] { run_script("def forward(x: int): pass", {cycle}); }, too_deep);
  cycle.as_list().items.clear();
}

TEST(Loading, PrecomputesNoLongString) {
  std::string source = "def forward(grows: bool):\n  text = 'ab'\n  if grows:\n";
  for (int doubling = 0; doubling < 60; ++doubling) source += "    text = text + text\n";
  EXPECT_EQ(run_script(source + "  return text", {false}).as_string(), "ab");
}

TEST(Loading, TakesIrTextAsAnEditorSavesIt) {
  const std::string text =
      "\xEF\xBB\xBF# Größe\r\ngraph(%n : int):\r\n\t%m : int = aten::add(%n, 2)  # two\r\n"
      "\r\n\treturn (%m)\r\n";
  EXPECT_EQ(run_script(text, {1}).as_int(), 3);
}

TEST(TimeLimit, BoundsTheScriptsThatLoadingRuns) {
  Members members = read_members(fixture("models/restored/model.pt"));
  for (auto& [name, text] : members) {
    const size_t method = text.find("def __setstate__");
    if (!name.ends_with(".py") || method == std::string::npos) continue;
    text.insert(text.find(":\n", method) + 2, "    while True: pass\n");
  }
  const std::string file = zipped(members);
  EXPECT_THAT([&] { Module(std::as_bytes(std::span(file)), {.time_limit = 0.01}); },
              ThrowsMessage<Interrupted>(HasSubstr("time limit")));
}

TEST(TimeLimit, EndsALoopThatBailsOutInEveryIteration) {
  Module module(Source{"test.py", "def forward(x):\n  while True: x = x.neg_()\n  return x"},
                {.jit = JitMode::blocking, .hot_loop_after = 2, .fail_guard_every = 1});
  module.interrupter().set_time_limit(0.2);
  EXPECT_THROW(module.call("forward", {ones(2)}), Interrupted);
}

TEST(TimeLimit, EndsAFewLongStepsOnLists) {
  Module module(Source{"test.py",
                       "def forward():\n  items = [1] * 100000\n  for _ in range(50): items = "
                       "sorted(items)\n  return items"},
                {.jit = JitMode::off});
  module.interrupter().set_time_limit(1e-4);
  EXPECT_THROW(module.call("forward", {}), Interrupted);
}

TEST(Tensors, HaveABoundedRank) {
  const std::string source = "def forward(rank: int): return torch.ones([1] * rank).dim()";
  EXPECT_EQ(run_script(source, {64}).as_int(), 64);
  EXPECT_THAT([&] { run_script(source, {50'000}); },
              ThrowsMessage<Error>(HasSubstr("more than 256 dimensions")));
}

/// Optimized code holds all six scans for one kernel, and the interpreter one at a time.
Module scans_after(const std::string& first_line) {
  return {Source{"test.py", fmt::format(R"(
def forward(x, count):
  {}
  first = x.cumsum(0).sum() + x.cumsum(1).sum() + x.cumprod(0).sum()
  return first + x.cumsum(0).amax() + x.cumsum(1).amax() + x.cumprod(0).amax()
)",
                                        first_line)},
          {.jit = JitMode::blocking, .memory_limit = 110'000}};
}

float scan(Module& module, int64_t side, const Tensor& count, CallStats* stats = nullptr) {
  const Tensor x = ones(side * side).view({DType::float32, {side, side}, {side, 1}});
  return *module.call("forward", {x, count}, stats).as_tensor().data<float>();
}

TEST(MemoryLimit, ThatTheInterpreterKeepsToFailsNoCallAndRepeatsNoEffect) {
  for (const bool writes : {false, true}) {
    Module module = scans_after(writes ? "count.add_(1)" : "pass");
    const Tensor count = ones(1);
    for (int call = 0; call < 8; ++call) EXPECT_EQ(scan(module, 100, count), 1'020'201);
    EXPECT_EQ(*count.data<float>(), writes ? 9 : 1);
    EXPECT_THAT(module.compiler_stats().failure, HasSubstr("more memory than the limit"));
    EXPECT_THROW(scan(module, 200, count), OutOfMemory);
  }
}

TEST(MemoryLimit, SendsALargeCallToTheInterpreterAndKeepsTheCodeForSmallOnes) {
  Module module = scans_after("pass");
  for (int64_t side = 40; side < 50; ++side) scan(module, side, ones(1));
  CallStats stats;
  EXPECT_EQ(scan(module, 100, ones(1), &stats), 1'020'201);
  EXPECT_TRUE(stats.optimized);
  EXPECT_EQ(stats.bailouts, 1);
  scan(module, 45, ones(1), &stats);
  EXPECT_EQ(stats.interpreted_runs, 0);
}

TEST(MemoryLimit, StopsAListThatOptimizedCodeFills) {
  Module module(Source{"test.py", R"(
def forward(x, n: int):
  kept = [x]
  for _ in range(n): kept.append(kept[-1] + 1)
  return kept
)"},
                {.jit = JitMode::blocking, .memory_limit = 100'000});
  for (int64_t length = 20; length < 26; ++length) module.call("forward", {ones(500), length});
  CallStats stats;
  EXPECT_THROW(module.call("forward", {ones(500), 60}, &stats), OutOfMemory);
  EXPECT_TRUE(stats.optimized);
}

TEST(MemoryLimit, FailsOnlyTheCallThatPassesItInOptimizedCode) {
  Module module(Source{"test.py", "def forward(x): return x * 2 + 1"},
                {.jit = JitMode::blocking, .memory_limit = 10'000});
  for (int64_t count = 2; count < 12; ++count) module.call("forward", {ones(count)});
  CallStats stats;
  EXPECT_THAT([&] { module.call("forward", {ones(3000)}, &stats); },
              ThrowsMessage<Error>(HasSubstr("out of memory")));
  EXPECT_TRUE(stats.optimized);
  EXPECT_EQ(module.call("forward", {ones(2000)}).as_tensor().data<float>()[1999], 3);
}

TEST(FailedCompilation, LeavesTheMethodToTheInterpreterAndIsCounted) {
  const auto exhaust_memory = [](const Event& event) {
    if (std::holds_alternative<Event::RanPass>(event.what)) throw std::bad_alloc();
  };
  for (const JitMode jit : {JitMode::blocking, JitMode::background}) {
    Module module(Source{"test.py", "def forward(x): return x * 2 + 1"},
                  {.jit = jit, .observer = exhaust_memory});
    for (int call = 0; call < 6; ++call) {
      CallStats stats;
      EXPECT_EQ(*module.call("forward", {ones(2)}, &stats).as_tensor().data<float>(), 3);
      EXPECT_FALSE(stats.optimized);
      module.wait_for_compiler();
    }
    EXPECT_EQ(module.compiler_stats().failures, 1);
    EXPECT_EQ(module.compiler_stats().failure, "out of memory");
  }
}

TEST(FailedCompilation, MayBeAFaultOfRelightsOwn) {
  const auto break_down = [](const Event& event) {
    if (std::holds_alternative<Event::RanPass>(event.what)) throw std::logic_error("planted");
  };
  Module module(Source{"test.py", "def forward(x): return x * 2 + 1"},
                {.jit = JitMode::blocking, .observer = break_down, .verify = false});
  for (int call = 0; call < 6; ++call)
    EXPECT_EQ(*module.call("forward", {ones(2)}).as_tensor().data<float>(), 3);
  EXPECT_EQ(module.compiler_stats().failure, "internal error: planted");
}

}  // namespace
}  // namespace relight
