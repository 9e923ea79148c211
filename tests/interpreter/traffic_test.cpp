// After any history, a method's present calls must run fused code.

#include <random>
#include <thread>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "interpreter/events.h"
#include "tests/interpreter/tiers.h"

namespace relight {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::SizeIs;

auto is_for(const std::string& text) { return Field(&VersionReport::call_class, HasSubstr(text)); }
auto was_built(const std::string& why) { return Field(&VersionReport::why_built, HasSubstr(why)); }
auto was_freed(const std::string& why) { return Field(&VersionReport::why_freed, HasSubstr(why)); }

/// Each bit of the number says whether one size is 1.
Tensor of_class(int number, size_t rank) {
  Sizes sizes(rank);
  for (size_t dim = 0; dim < rank; ++dim) sizes[dim] = 1 + (number >> dim & 1);
  return filled(sizes, 2);
}

/// A vector whose first `count` elements are positive.
Tensor with_positives(int64_t count) {
  const Tensor x = filled({12}, -1);
  std::fill_n(x.data<float>(), count, 1);
  return x;
}

TEST(Classes, EachGetAVersionAndKeepIt) {
  Tiers tiers(R"(
def forward(x, bias: Optional[Tensor], negate: bool):
    y = x * 2 if bias is None else x + bias
    return -y if negate else y)");
  const Tensor rows = filled({4, 3}, 2);
  const Tensor transposed = rows.view({DType::float32, {3, 4}, {1, 3}});
  const std::vector<std::pair<std::vector<Value>, double>> calls = {
      {{rows, {}, false}, 4},
      {{rows, {}, true}, -4},
      {{transposed, {}, false}, 4},
      {{filled({1, 3}, 2), filled({3}, 1), false}, 3},
      {{filled({3}, 2, DType::float64), {}, false}, 4}};
  for (int round = 0; round < 20; ++round) {
    for (const auto& [arguments, expected] : calls) {
      EXPECT_EQ(last_element(tiers.call(arguments)), expected);
      EXPECT_EQ(tiers.last.bailouts, 0);
      EXPECT_TRUE(round < 10 || tiers.was_fused());
    }
  }
  EXPECT_EQ(tiers.compilations(), 5);
  EXPECT_THAT(tiers.live_versions(),
              Contains(AllOf(is_for("x: float32[1,*], bias: float32[*], negate: False"),
                             was_built("its class was hot"), Field(&VersionReport::calls, 18))));
}

TEST(Classes, OfAHotLoopEachGetAVersion) {
  Options options = blocking;
  options.hot_after = 1000;
  options.hot_loop_after = 10;
  Tiers tiers("def forward(x, n: int):\n  for _ in range(n): x = x * 0.5 + 1\n  return x", options);
  for (const DType dtype : {DType::float32, DType::float64, DType::float32, DType::float64}) {
    EXPECT_EQ(last_element(tiers.call({filled({4}, 2, dtype), 500})), 2);
    EXPECT_GT(tiers.last.kernels, 480);
    EXPECT_EQ(tiers.last.bailouts, 0);
  }
  EXPECT_THAT(tiers.live_versions(), ElementsAre(was_built("a loop"), was_built("a loop")));
}

TEST(Blame, AConditionOnArgumentsSplitsTheClassOnceForAllItsSites) {
  std::string source = "def forward(x):\n  total = torch.zeros([])\n";
  for (int site = 0; site < 10; ++site)
    source += fmt::format("  total = total + (x + {})[-16:].sum()\n", site);
  Tiers tiers(source + "  return total");
  for (const int64_t length : {4, 5, 6, 20, 21, 22, 23}) tiers.call({filled({length}, 0)});
  for (const int64_t length : {7, 30, 3, 17}) {
    EXPECT_EQ(last_element(tiers.call({filled({length}, 0)})), 45 * std::min<int64_t>(length, 16));
    EXPECT_TRUE(tiers.was_fused());
  }
  EXPECT_EQ(tiers.compilations(), 2);
  EXPECT_THAT(tiers.live_versions(), Contains(is_for("s0 = x.size(0)")));
}

TEST(Blame, ManyConditionsOnArgumentsEndInCodeThatAssumesNone) {
  Tiers tiers("def forward(x, a: int, b: int, c: int, d: int): return (x[a:b, c:d] * 2).sum()");
  std::mt19937 dice(1);
  int64_t late_bailouts = 0;
  for (int call = 0; call < 4000; ++call) {
    std::array<int64_t, 4> ends = {};
    for (int64_t& end : ends) end = static_cast<int64_t>(dice() % 12);
    const auto length = [](int64_t first, int64_t last) {
      return std::max<int64_t>(std::min<int64_t>(last, 8) - first, 0);
    };
    ASSERT_EQ(last_element(tiers.call({filled({8, 8}, 1), ends[0], ends[1], ends[2], ends[3]})),
              2 * length(ends[0], ends[1]) * length(ends[2], ends[3]));
    if (call >= 3000) late_bailouts += tiers.last.bailouts;
  }
  EXPECT_LE(late_bailouts, 10);
  EXPECT_LE(tiers.compilations(), 16);
}

TEST(Blame, SizesThatShareARangeButNotAValueCostNoCompilation) {
  Tiers tiers(R"(
def forward(x):
    a, b, c = x[x > 0], x[x < 0], (x * 2)[x > 0]
    return (a + c).sum() + b.sum())");
  for (const int64_t count : {4, 8, 6, 5, 7, 3}) {
    if (count == 6) tiers.call({with_positives(6)});
    EXPECT_EQ(last_element(tiers.call({with_positives(count)})), 4 * count - 12);
  }
  EXPECT_EQ(tiers.compilations(), 1);
}

TEST(Blame, AStretchOnDataGoesGenericAlone) {
  std::string source = "def forward(x):\n";
  for (int layer = 0; layer < 10; ++layer) source += "  x = x / x.abs().amax()\n";
  Tiers tiers(source + R"(
  total = 0.
  kept = x[x > 0]
  while kept.numel() > 0:
    total += float((kept[:3] * 2).sum() + (kept[-2:] * 0).sum() + (kept[1:4] * 0).sum())
    kept = kept[3:] + 0
  return total)");
  std::mt19937 dice(1);
  for (int call = 0; call < 300; ++call) {
    const int64_t count = dice() % 13;
    ASSERT_EQ(tiers.call({with_positives(count)}).as_float(), 2 * count);
    EXPECT_TRUE(call < 150 || tiers.last.interpreted_runs == 0);
  }
  EXPECT_LE(tiers.compilations(), 5);
  tiers.call({with_positives(0)});
  EXPECT_EQ(tiers.last.interpreted_runs, 0);
  EXPECT_LE(tiers.last.interpreted_ops, 2);
}

TEST(Floor, CodeThatNeverRanIsAnExitAndComesBackFused) {
  Options options = blocking;
  options.hot_after = 1000;
  options.hot_loop_after = 10;
  Tiers tiers(R"(
def forward(x, n: int):
    for _ in range(n): x = x * 0.5 + 1
    y = x[x > 0]
    return y * y + y)",
              options);
  EXPECT_EQ(last_element(tiers.call({filled({4}, 2), 50})), 6);
  EXPECT_EQ(tiers.last.bailouts, 1);
  EXPECT_EQ(last_element(tiers.call({filled({4}, 2), 50}, 2)), 6);
  EXPECT_EQ(tiers.last.bailouts, 0);
  // Two iterations of two operators, and the selection.
  EXPECT_EQ(tiers.last.interpreted_ops, 5);
}

const std::string rank_from_data = R"(
def forward(x):
    y = x.view([3, 4]) if bool(x[0] > 0) else x
    return ((y * 2 + 1).relu() - y).abs())";

TEST(Floor, RanksThatTakeTurnsInsideACallAreEachFused) {
  Tiers tiers(rank_from_data);
  for (int call = 0; call < 60; ++call) {
    EXPECT_EQ(tiers.call({with_positives(call % 2)}).as_tensor().rank(), 1 + call % 2);
    EXPECT_TRUE(call < 30 || tiers.was_fused()) << call;
  }
}

TEST(Floor, ASideExitThatAllCallsTakeBecomesTheMainPath) {
  for (const int64_t lasting : {0, 1}) {
    Tiers tiers(rank_from_data);
    for (int call = 0; call < 40; ++call) tiers.call({with_positives(call % 2)});
    EXPECT_EQ(tiers.call({with_positives(lasting)}, 700).as_tensor().rank(), 1 + lasting);
    EXPECT_TRUE(tiers.was_fused());
    EXPECT_EQ(tiers.last.bailouts, 0);
  }
}

TEST(Floor, ListsOfEverNewLengthsRunTheirFamilysCode) {
  Tiers tiers(R"(
def forward(parts: List[Tensor]):
    total = parts[0] * 0
    for part in parts: total = total + part * part
    return total)");
  for (size_t length = 1; length < 100; ++length) {
    const Value parts = Value::list(std::vector<Value>(length, filled({4}, 2)));
    EXPECT_EQ(last_element(tiers.call({parts})), 4 * length);
    EXPECT_TRUE(length < 60 || tiers.was_fused());
  }
  EXPECT_THAT(tiers.live_versions(), ElementsAre(is_for("parts: ? of float32[?]")));
}

TEST(Floor, OptionalArgumentsInEveryCombinationRunTheirFamilysCode) {
  std::string parameters, body;
  for (int number = 0; number < 8; ++number) {
    parameters += fmt::format(", a{}: Optional[Tensor]", number);
    body += fmt::format("  if a{0} is not None: x = x + a{0}\n", number);
  }
  Tiers tiers("def forward(x" + parameters + "):\n" + body + "  return x");
  std::mt19937 dice(1);
  int fused = 0;
  for (int call = 0; call < 600; ++call) {
    std::vector<Value> arguments = {filled({4}, 0)};
    while (arguments.size() < 9) arguments.push_back(dice() % 2 == 0 ? filled({4}, 1) : Value());
    const auto given = std::ranges::count_if(arguments, &Value::is_tensor) - 1;
    ASSERT_EQ(last_element(tiers.call(arguments)), given);
    fused += call >= 300 && tiers.was_fused() ? 1 : 0;
  }
  EXPECT_GE(fused, 290);
}

TEST(Aging, AShapeThatComesToDominateGetsCodeWithoutAnInterpretedCall) {
  Tiers tiers(chain);
  for (const int64_t size : {4, 5, 6}) tiers.call({filled({size}, 2), filled({size}, 2)});
  for (int call = 0; call < 50; ++call) {
    EXPECT_EQ(last_element(tiers.call({filled({9}, 2), filled({9}, 2)})), 3);
    EXPECT_TRUE(tiers.was_fused());
  }
  tiers.call({filled({7}, 2), filled({7}, 2)});
  EXPECT_TRUE(tiers.was_fused());
  EXPECT_THAT(tiers.live_versions(),
              ElementsAre(is_for("x: float32[*]"), is_for("x.size(0) == 9")));
}

TEST(Aging, SizesFarFromTheScheduleGetTheirOwn) {
  Tiers tiers(chain);
  for (const int64_t size : {4, 5, 6}) tiers.call({filled({size}, 2), filled({size}, 2)});
  for (int64_t size = 300; size < 500; ++size) tiers.call({filled({size}, 2), filled({size}, 2)});
  EXPECT_THAT(tiers.live_versions(),
              ElementsAre(is_for("x: float32[*]"), is_for("128 <= x.size(0) <= 2047")));
}

TEST(Aging, SizesFromDataThatMoveFarAreScheduledAgain) {
  Tiers tiers("def forward(x): return (x[x > 0] * 2 + 1).sum()");
  const Tensor x = filled({500}, -1);
  for (const int count : {2, 3, 4}) {
    std::fill_n(x.data<float>(), count, 1);
    tiers.call({x});
  }
  for (int count = 400; count < 500; ++count) {
    std::fill_n(x.data<float>(), count, 1);
    EXPECT_EQ(last_element(tiers.call({x})), 3 * count);
    EXPECT_EQ(tiers.last.bailouts, 0);
  }
  EXPECT_THAT(tiers.module().versions(),
              ElementsAre(was_freed("replaced"), was_built("moved far")));
}

TEST(Budget, EverNewClassesEndInFlatMemoryAndFewCompilations) {
  Tiers tiers(chain);
  size_t halfway = 0;
  for (int number = 0; number < 1024; ++number) {
    if (number == 512) halfway = bytes_in_use();
    const Tensor x = of_class(number, 10);
    ASSERT_EQ(last_element(tiers.call({x, x}, 4)), 3);
  }
  EXPECT_LE(tiers.compilations(), 16);
  EXPECT_LE(bytes_in_use(), halfway + (256 << 10));
  EXPECT_TRUE(tiers.last.optimized);

  const Tensor usual = filled({5}, 2);
  tiers.call({usual, usual}, 100);
  EXPECT_THAT(tiers.live_versions(), Contains(is_for("x: float32[*], y")));
}

TEST(Budget, FreesTheVersionThatHasGoneUnusedLongest) {
  Options options = blocking;
  options.most_versions = 2;
  std::vector<std::weak_ptr<const Graph>> graphs;
  options.observer = [&](const Event& event) {
    if (const auto* compiled = std::get_if<Event::Compiled>(&event.what))
      graphs.push_back(compiled->graph);
  };
  Tiers tiers(chain, options);
  for (const int number : {0, 1, 0, 2}) tiers.call({of_class(number, 2), of_class(number, 2)}, 3);
  EXPECT_THAT(tiers.live_versions(), ElementsAre(is_for("[1,1]"), is_for("[1,*]")));
  EXPECT_THAT(tiers.module().versions(), Contains(AllOf(is_for("[*,1]"), was_freed("unused"))));
  ASSERT_THAT(graphs, SizeIs(3));
  EXPECT_TRUE(graphs[1].expired());
}

TEST(Budget, FreesVersionsWhileOtherThreadsAreInThem) {
  Tiers tiers("def forward(x):\n  for _ in range(300): x = x * 0.5 + 1\n  return x",
              {.compile_share = 1, .most_versions = 1, .threads = 1});
  std::atomic<int> wrong = 0;
  const auto call_until_compiled_often = [&](int first_class) {
    for (int call = 0; tiers.compilations() < 12; ++call) {
      const Value result =
          tiers.module().call("forward", {of_class(first_class + call / 20 % 2, 3)});
      wrong += last_element(result) == 2 ? 0 : 1;
    }
  };
  {
    const std::jthread first(call_until_compiled_often, 0);
    const std::jthread second(call_until_compiled_often, 2);
    call_until_compiled_often(4);
  }
  tiers.module().wait_for_compiler();
  EXPECT_EQ(wrong, 0);
  EXPECT_THAT(tiers.live_versions(), SizeIs(1));
  EXPECT_EQ(tiers.module().compiler_stats().failure, "");
}

}  // namespace
}  // namespace relight
