#include <random>
#include <thread>

#include <gtest/gtest.h>

#include "runtime/support/error.h"
#include "tests/interpreter/tiers.h"

namespace relight {
namespace {

TEST(Tiering, ProfilesThenRunsOneKernel) {
  Tiers tiers(chain);
  const Tensor x = filled({3, 5}, 2);
  EXPECT_EQ(last_element(tiers.call({x, x}, 2)), 3);
  EXPECT_FALSE(tiers.last.optimized);
  EXPECT_EQ(tiers.last.interpreted_ops, 4);

  EXPECT_EQ(last_element(tiers.call({x, x})), 3);
  EXPECT_TRUE(tiers.last.optimized);
  EXPECT_EQ(tiers.last.kernels, 1);
  EXPECT_EQ(tiers.last.interpreted_ops, 0);
}

TEST(Tiering, AbsorbsOneStrayCallWithoutRecompiling) {
  Tiers tiers(chain);
  const Tensor usual = filled({4}, 2);
  tiers.call({usual, usual}, 3);
  EXPECT_EQ(last_element(tiers.call({filled({7}, 3), filled({7}, 2)})), 4);
  EXPECT_EQ(tiers.last.bailouts, 1);
  tiers.call({usual, usual}, 3);
  EXPECT_EQ(tiers.last.bailouts, 0);
  EXPECT_EQ(tiers.compilations(), 1);
}

TEST(Tiering, WidensASizeThatKeepsFailing) {
  Tiers tiers(chain);
  for (const int64_t size : {4, 4, 4, 7, 7, 7, 100}) {
    EXPECT_EQ(tiers.call({filled({size}, 2), filled({size}, 2)}).as_tensor().numel(), size);
  }
  EXPECT_EQ(tiers.last.bailouts, 0);
  EXPECT_EQ(tiers.last.kernels, 1);
  EXPECT_EQ(tiers.compilations(), 2);
}

TEST(Tiering, FollowsALastingChangeOfDtype) {
  Tiers tiers(chain);
  tiers.call({filled({4}, 2), filled({4}, 2)}, 3);
  const Tensor wide = filled({4}, 2, DType::float64);
  tiers.call({wide, wide}, 4);
  EXPECT_EQ(tiers.last.bailouts, 0);
  EXPECT_EQ(tiers.last.interpreted_ops, 0);
}

TEST(Tiering, OptimizesAContinuationAndNeverRecompilesForForcedFailures) {
  Options options = blocking;
  options.fail_guard_every = 1;
  Tiers tiers(chain, options);
  const Tensor x = filled({4}, 2);
  EXPECT_EQ(last_element(tiers.call({x, x}, 50)), 3);
  // One from the method's own code, and one from the continuation's.
  EXPECT_EQ(tiers.last.bailouts, 2);
  EXPECT_EQ(tiers.compilations(), 2);
}

TEST(Tiering, EntersLeavesAndReentersWithinOneLongLoop) {
  Tiers tiers(R"(
def forward(x: Tensor, count: int):
    for i in range(count):
        if i == count // 2:
            x = torch.cat([x, x])
        x = x + 1
    return x
)");
  constexpr int64_t count = 1'000'000;
  const Value result = tiers.call({filled({3}, 0, DType::float64), count});
  EXPECT_EQ(result.as_tensor().sizes(), Sizes{6});
  EXPECT_EQ(last_element(result), count);
  EXPECT_GE(tiers.last.bailouts, 1);
  // More than either half alone could give.
  EXPECT_GT(tiers.last.kernels, count * 99 / 100);
  EXPECT_LE(tiers.last.bailouts, 10);
}

/// Makes 10,000 calls, and expects no compilation and no growth in the second half.
template <class MakeArguments>
void expect_to_settle(Tiers& tiers, MakeArguments make_arguments) {
  size_t halfway = 0;
  int64_t compilations = 0;
  for (int call = 0; call < 10'000; ++call) {
    if (call == 5'000)
      std::tie(halfway, compilations) = std::pair(bytes_in_use(), tiers.compilations());
    ASSERT_EQ(last_element(tiers.call(make_arguments(call))), 3);
  }
  EXPECT_EQ(tiers.compilations(), compilations);
  EXPECT_LE(bytes_in_use(), halfway + 16'384);
  EXPECT_TRUE(tiers.last.optimized);
  EXPECT_EQ(tiers.last.bailouts, 0);
}

TEST(Tiering, SettlesOnRandomSizes) {
  Tiers tiers(chain);
  std::mt19937 dice(1);
  expect_to_settle(tiers, [&](int) -> std::vector<Value> {
    const auto rows = static_cast<int64_t>(1 + dice() % 30);
    const auto columns = static_cast<int64_t>(1 + dice() % 30);
    return {filled({rows, columns}, 2), filled({columns}, 2)};
  });
  EXPECT_EQ(tiers.last.interpreted_ops, 0);
}

TEST(Tiering, SettlesOnAlternatingDtypesAndRanks) {
  Tiers tiers(chain);
  expect_to_settle(tiers, [](int call) -> std::vector<Value> {
    const std::array dtypes = {DType::float32, DType::int64, DType::float16};
    const Tensor x = filled(Sizes(call % 4, 3), 2, dtypes[call % 3]);
    return {x, x};
  });
  EXPECT_TRUE(tiers.was_fused());
}

TEST(Tiering, StaysFusedAsOneBranchAfterAnotherIsTaken) {
  std::string source = "def forward(x, n: int):\n";
  for (int branch = 0; branch < 12; ++branch)
    source += fmt::format("  if n == {}: x = x + {}\n", branch, branch);
  Tiers tiers(source + "  return x\n");
  for (int n = 0; n < 12; ++n) {
    EXPECT_EQ(last_element(tiers.call({filled({2}, 0), n}, 100)), n);
    EXPECT_TRUE(tiers.was_fused());
  }
}

TEST(Tiering, GivesTheSameErrorInBothTiers) {
  Tiers tiers(chain);
  const auto message = [&]() -> std::string {
    try {
      tiers.call({filled({4}, 1), filled({5}, 1)});
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  const std::string interpreted = message();
  EXPECT_NE(interpreted.find("test.py:1:"), std::string::npos) << interpreted;
  tiers.call({filled({4}, 1), filled({4}, 1)}, 4);
  EXPECT_EQ(message(), interpreted);
  EXPECT_TRUE(tiers.last.optimized);
}

TEST(Tiering, ServesManyThreadsWhileItCompilesInTheBackground) {
  Tiers tiers(chain, {.threads = 1});
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> callers;
    callers.reserve(4);
    for (int64_t caller = 0; caller < 4; ++caller) {
      callers.emplace_back([&, caller] {
        for (int64_t call = 0; call < 2000; ++call) {
          const Tensor x = filled({2 + (call / 500) * caller}, 2);
          wrong += last_element(tiers.module().call("forward", {x, x})) == 3 ? 0 : 1;
        }
      });
    }
  }
  EXPECT_EQ(wrong, 0);
  const Tensor x = filled({2}, 2);
  tiers.call({x, x}, 3);
  tiers.module().wait_for_compiler();
  tiers.call({x, x});
  EXPECT_TRUE(tiers.last.optimized);
  EXPECT_EQ(tiers.module().compiler_stats().failure, "");
}

TEST(Tiering, CanBeDestroyedWhileItCompiles) {
  Tiers tiers(chain, {.threads = 1});
  const Tensor x = filled({2}, 2);
  EXPECT_EQ(last_element(tiers.call({x, x}, 3)), 3);
}

}  // namespace
}  // namespace relight
