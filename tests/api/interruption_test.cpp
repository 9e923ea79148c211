#include <future>

#include "tests/api/support.h"

namespace relight {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

constexpr int64_t forever = INT64_MAX;

const std::string loops = R"(
def forward(x, n: int):
    for _ in range(n):
        x = x * 0.5 + 1
    return x
def count(n: int):
    total = 0
    while total < n:
        total += 1
    return total
)";

auto is_interrupted(const std::string& cause) {
  return testing::Throws<Error>(
      AllOf(testing::Property(&Error::status, RELIGHT_INTERRUPTED),
            testing::Property(&Error::what, AllOf(HasSubstr(cause), HasSubstr("<memory>")))));
}

/// A cancellation reaches only a call that has begun.
template <class Call>
void cancel_during(Module& module, const Call& call) {
  std::future<void> running = std::async(std::launch::async, [&] { call(); });
  while (running.wait_for(1ms) != std::future_status::ready) module.cancel();
  running.get();
}

TEST(Interruption, EndsALoopInEitherTierAndLeavesTheModuleWorking) {
  for (const Options& options : {interpreting, blocking}) {
    Module module = load_source(loops, options);
    const Tensor x = tensor_of({4, 0});
    for (const int64_t n : {1200, 1300}) {
      module.warm_up("forward", {x, n});
      module.warm_up("count", {n});
    }
    const auto tensors = [&] { module(x, forever); };
    const auto numbers = [&] { module.call("count", {forever}); };
    EXPECT_THAT([&] { cancel_during(module, tensors); }, is_interrupted("was cancelled"));
    EXPECT_THAT([&] { cancel_during(module, numbers); }, is_interrupted("was cancelled"));

    module.set_time_limit(0.01);
    EXPECT_THAT(tensors, is_interrupted("time limit of 0.01 seconds"));
    EXPECT_THAT(numbers, is_interrupted("time limit of 0.01 seconds"));

    module.set_time_limit(0);
    EXPECT_THAT(numbers_of(module(x, 2)), testing::ElementsAre(2.5, 1.5));
    EXPECT_EQ(module.call("count", {200}).as_int(), 200);
    EXPECT_EQ(count_of(module, "compilations") > 0, options.jit == Jit::blocking);
    EXPECT_EQ(count_of(module, "failed_compilations"), 0);
  }
}

TEST(Interruption, ReachesAWarmUp) {
  Module module = load_source(loops);
  const auto warm_up = [&] { module.warm_up("count", {forever}); };
  EXPECT_THAT([&] { cancel_during(module, warm_up); }, is_interrupted("was cancelled"));
}

TEST(Interruption, ComesBetweenTwoOperatorsAndSparesClones) {
  Module* cancelled = nullptr;
  Options options = interpreting;
  options.operators = {{"host::cancel() -> ()", [&](Span<Value>) {
                          cancelled->cancel();
                          return Value();
                        }}};
  Module module =
      load_source("def forward(x):\n  x += 1\n  ops.host.cancel()\n  x += 1\n  return x", options);
  cancelled = &module;
  const Tensor x = tensor_of({0});
  EXPECT_THAT([&] { module(x); }, is_interrupted("was cancelled"));
  EXPECT_THAT(numbers_of(module.clone()(x)), testing::ElementsAre(3));
}

TEST(TimeLimit, PassesToClonesAndMustBeATime) {
  Module module = load_source(loops, {.jit = Jit::off, .time_limit = 0.01});
  EXPECT_THAT([&] { module.clone().call("count", {forever}); }, is_interrupted("time limit"));
  EXPECT_THAT([&] { module.set_time_limit(-1); }, fails_with("0 or more seconds"));
  EXPECT_THAT([&] { load_source(loops, {.time_limit = NAN}); }, fails_with("0 or more seconds"));
}

}  // namespace
}  // namespace relight
