// What a host with a deadline relies on.

#include <array>
#include <cfenv>
#include <cstdlib>

#include "tests/api/support.h"

namespace {

thread_local int64_t allocations = 0;

}  // namespace

// The sanitizers bring their own allocator.
#if !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
// NOLINTBEGIN(readability-*): the C library's names.
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t);
void* __libc_memalign(size_t, size_t);
void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-*)
#endif

namespace relight {
namespace {

using testing::ElementsAre;

class AfterWarmUp : public testing::Test {
 protected:
  /// From the very first call on.
  static void expect_no_allocation(Module module, Span<Value> arguments, Span<Value> outputs) {
    const int64_t at_first = allocations;
    module.warm_up("forward", arguments);
    module.allow_compilation(false);
    const int64_t before = allocations;
    if (before == at_first) GTEST_SKIP() << "allocations are not counted in this build";
    for (int call = 0; call < 20; ++call) module.call_into("forward", arguments, outputs);
    EXPECT_EQ(allocations - before, 0);
    EXPECT_EQ(count_of(module, "interpreted_calls") + count_of(module, "bailouts"), 0);
  }

  const Options options_ = {.threads = 1};
};

TEST_F(AfterWarmUp, ANetworkAllocatesNothing) {
  expect_no_allocation(load_model("gated_mlp", options_), {wave({1, 6})}, {wave({1, 3})});
}

TEST_F(AfterWarmUp, AConvolutionalNetworkAllocatesNothing) {
  expect_no_allocation(load_model("conv_net", options_), {wave({1, 2, 6, 6})}, {wave({1, 2})});
}

TEST_F(AfterWarmUp, ARecurrentNetworkAllocatesNothing) {
  expect_no_allocation(load_model("lstm", options_), {wave({1, 4, 3})},
                       {wave({1, 4, 1}), wave({2, 1, 5}), wave({2, 1, 5})});
}

TEST_F(AfterWarmUp, AModelWithStateAllocatesNothing) {
  int64_t chunks = 0;
  expect_no_allocation(load_model("stream", options_), {wave({1, 8})},
                       {wave({1, 2, 8}), Value(), Tensor::wrap(&chunks, {})});
  EXPECT_TRUE(IsSkipped() || chunks == 20);
}

TEST_F(AfterWarmUp, ALongLoopAllocatesNothing) {
  expect_no_allocation(Module::load(RELIGHT_SOURCE_DIR "/examples/pendulums.py", options_),
                       {wave({4}), wave({4}), 3000}, {wave({4})});
}

TEST_F(AfterWarmUp, UnfusedOperatorsAndDictsAllocateNothing) {
  const std::string source = "def forward(x): return {'a': x.sort()[0], 'b': x[x > 0].cumsum(0)}";
  expect_no_allocation(load_source(source, options_), {wave({8})}, {wave({8}), Value()});
}

TEST_F(AfterWarmUp, ManyOutputsOfOtherDtypesAllocateNothing) {
  const std::vector<Value> outputs(30, Tensor::empty(DType::int32, {}));
  expect_no_allocation(
      load_source("def forward(x): return [len(x) + i for i in range(30)]", options_), {wave({8})},
      outputs);
}

TEST(WarmUp, KeepsEarlierExamplesWarm) {
  const auto expect_all_warm = [](Module module, const std::vector<std::vector<Value>>& examples) {
    for (const std::vector<Value>& example : examples) module.warm_up("forward", example);
    module.allow_compilation(false);
    for (const std::vector<Value>& example : examples) module.call("forward", example);
    EXPECT_EQ(count_of(module, "interpreted_calls") + count_of(module, "bailouts"), 0);
  };
  expect_all_warm(load_model("lstm"), {{wave({1, 4, 3})}, {wave({2, 4, 3})}});
  expect_all_warm(load_source("def forward(x, n: int): return x * n + 1"),
                  {{wave({2}), 5}, {wave({2, 3}), 6}});
}

TEST(WarmUp, KeepsEveryRehearsedClassWhateverComesLater) {
  Module module = load_source("def forward(x): return x * 2 + 1");
  // Each bit of the number says whether one size is 1, so there are more classes than the budget
  // holds.
  const auto of_class = [](int number) {
    std::vector<int64_t> sizes(7);
    for (size_t dim = 0; dim < sizes.size(); ++dim) sizes[dim] = 1 + (number >> dim & 1);
    return wave(sizes);
  };
  constexpr int rehearsed = 70;
  for (int number = 0; number < rehearsed; ++number) module.warm_up("forward", {of_class(number)});
  for (int call = 0; call < 400; ++call) module(of_class(rehearsed + call / 40));
  module.allow_compilation(false);
  const int64_t interpreted = count_of(module, "interpreted_calls");
  for (int number = 0; number < rehearsed; ++number) module(of_class(number));
  EXPECT_EQ(count_of(module, "interpreted_calls"), interpreted);
  EXPECT_EQ(count_of(module, "bailouts"), 0);
}

TEST(WarmUp, OutlastsCallsThatChangeItsCode) {
  Module module = load_source("def forward(x): return (x[:16] * 2 + 1).tanh()");
  module.warm_up("forward", {wave({8})});
  for (int call = 0; call < 3; ++call) module(wave({30}));
  module.allow_compilation(false);
  const int64_t before = count_of(module, "interpreted_calls") + count_of(module, "bailouts");
  module(wave({8}));
  EXPECT_EQ(count_of(module, "interpreted_calls") + count_of(module, "bailouts"), before);
}

TEST(WarmUp, ChangesNoObjectNoDefaultAndNoConstant) {
  Module counting = load_source(R"(
class Counter:
  def __init__(self): self.count = 0
def make(): return Counter()
def forward(counter: Counter, seen: List[int] = []):
  counter.count += 1
  seen.append(0)
  return counter.count + 10 * len(seen)
)");
  const Value counter = counting.call("make");
  counting.warm_up("forward", {counter});
  EXPECT_EQ(counting(counter).as_int(), 11);

  for (const char* name : {"archives/traced_total.pt", "archives/frozen_total.pt"}) {
    Module total = Module::load(fixture(name), blocking);
    total.warm_up("forward", {tensor_of({1, 2})});
    EXPECT_THAT(numbers_of(total(tensor_of({1, 2}))), ElementsAre(1, 2));
    EXPECT_THAT(numbers_of(total(tensor_of({1, 2}))), ElementsAre(2, 4));
  }
}

TEST(FloatingPointTraps, AreOffDuringACallAndOnAgainAfterIt) {
  Module module = load_source("def forward(x): return 1 / x + torch.log(x)");
  const Tensor x = tensor_of({1, 1, 0});
  constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  std::feclearexcept(FE_ALL_EXCEPT);
  if (feenableexcept(traps) < 0) GTEST_SKIP() << "this processor has no traps";
  module.warm_up("forward", {x});
  const Value result = module(x);
  EXPECT_EQ(fedisableexcept(traps), traps);
  EXPECT_THAT(numbers_of(result), ElementsAre(1, 1, testing::IsNan()));
}

TEST(WarmUp, ChangesNoArgumentAndServesSeveralShapes) {
  Module module = load_source("def forward(x): return x.add_(1) * 2");
  const Tensor x = tensor_of({1, 2});
  module.warm_up("forward", {x});
  module.warm_up("forward", {wave({5})});
  EXPECT_THAT(numbers_of(module(x)), ElementsAre(4, 6));
  module(wave({5}));
  EXPECT_EQ(count_of(module, "interpreted_calls") + count_of(module, "bailouts"), 0);
}

TEST(Compilation, StaysOffWhileItIsForbidden) {
  Module module = load_source("def forward(x): return x * 2 + 1");
  module.warm_up("forward", {wave({2})});
  module.allow_compilation(false);
  for (int call = 0; call < 10; ++call) {
    EXPECT_THAT(numbers_of(module(tensor_of({1, 2, 3}))), ElementsAre(3, 5, 7));
  }
  EXPECT_EQ(count_of(module, "compilations"), 1);
  EXPECT_EQ(count_of(module, "bailouts"), 10);
  module.allow_compilation(true);
  module(wave({3}));
  EXPECT_EQ(count_of(module, "compilations"), 2);
}

TEST(Outputs, MayBeTheArguments) {
  const Tensor now = tensor_of({1, 2});
  const Tensor before = tensor_of({0, 0});
  load_source("def forward(x): return x + 1, x").call_into("forward", {now}, {now, before});
  EXPECT_THAT(numbers_of(now), ElementsAre(2, 3));
  EXPECT_THAT(numbers_of(before), ElementsAre(1, 2));
}

TEST(Outputs, AreAllLeftAloneUnlessAllFit) {
  Module module = load_source("def forward(x): return x + 1, [x * 2], 0.5");
  const Tensor first = tensor_of({7, 7});
  const auto into = [&](const std::vector<Value>& outputs) {
    return [&module, outputs] { module.call_into("forward", {wave({2})}, outputs); };
  };
  EXPECT_THAT(into({first}), fails_with("needs 3 outputs, but was given 1"));
  EXPECT_THAT(into({first, wave({1, 2}), {}}), fails_with("is float32[2], but its output is"));
  EXPECT_THAT(into({first, {}, Tensor::empty(DType::int64, {})}), fails_with("result 2 is float"));
  EXPECT_THAT(into({first, {}, 1}), fails_with("output 2 is no tensor"));
  EXPECT_THAT(numbers_of(first), ElementsAre(7, 7));
}

TEST(Outputs, AreAsManyWhetherOrNotAResultIsNone) {
  Module module = load_source("def forward(x, n: int): return (x if n > 0 else None), n");
  const Tensor first = tensor_of({7});
  int8_t number = 0;
  const auto call = [&](int n) {
    module.call_into("forward", {tensor_of({1}), n}, {first, Tensor::wrap(&number, {})});
  };
  call(-5);
  EXPECT_EQ(number, -5);
  EXPECT_THAT([&] { call(300); }, fails_with("result 1 is int 300"));
  EXPECT_THAT(numbers_of(first), ElementsAre(7));
  call(5);
  EXPECT_THAT(numbers_of(first), ElementsAre(1));
}

}  // namespace
}  // namespace relight
