// Servers that load a model and then fork their workers.

#include "tests/support/fork.h"

#include <array>
#include <filesystem>
#include <latch>
#include <optional>
#include <thread>

#include "tests/api/support.h"

namespace relight {
namespace {

using testing::ElementsAre;

const std::string rows = "def forward(x): return (x.sin() * 2 + x.cos()).tanh().sum(1)";

class Fork : public testing::Test {
 protected:
  void SetUp() override {
#if __has_feature(thread_sanitizer)
    GTEST_SKIP() << "ThreadSanitizer lets no child of a process with threads start one";
#endif
  }

  static void call_until_compiled(Module& module, const Tensor& x) {
    for (int64_t before = -1; before != count_of(module, "interpreted_calls");) {
      before = count_of(module, "interpreted_calls");
      module(x);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  /// `host::pause` holds a call on another thread until this dies.
  class PausedCall {
   public:
    explicit PausedCall(const std::string& source) {
      Options options = {.threads = 1};
      options.operators.push_back({"host::pause(bool wanted) -> ()", [this](Span<Value> arguments) {
                                     if (!arguments[0].as_bool()) return Value();
                                     has_paused_.count_down();
                                     may_go_on_.wait();
                                     return Value();
                                   }});
      module = load_source(source, options);
      caller_ = std::jthread([this] { (*module)(wave({4}), true); });
      has_paused_.wait();
    }
    ~PausedCall() { may_go_on_.count_down(); }

    std::optional<Module> module;

   private:
    std::latch has_paused_{1};
    std::latch may_go_on_{1};
    std::jthread caller_;
  };
};

TEST_F(Fork, GivesTheChildWorkersOfItsOwn) {
  const Tensor x = wave({256, 1024});
  std::optional<Module> module = load_source(rows, {.threads = 3});
  module->warm_up("forward", {x});
  const Value expected = (*module)(x);
  // The workers go to sleep.
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_TRUE(succeeds_in_child([&] {
    EXPECT_THAT(numbers_of((*module)(x)), near(expected));
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}), 3);
    module.reset();
  }));
  EXPECT_THAT(numbers_of((*module)(x)), near(expected));
}

TEST_F(Fork, LeavesBothSidesTheCompilationsThatWereOrdered) {
  const std::array inputs = {wave({2, 4}), wave({1, 4}), wave({2, 2, 2})};
  for (const int milliseconds : {0, 3}) {
    std::optional<Module> module = load_source(rows, {.threads = 1});
    for (int call = 0; call < 3; ++call) {
      for (const Tensor& x : inputs) (*module)(x);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    EXPECT_TRUE(succeeds_in_child([&] { module.reset(); }));
    const auto serve = [&] {
      for (const Tensor& x : inputs) call_until_compiled(*module, x);
      module.reset();
    };
    EXPECT_TRUE(succeeds_in_child(serve));
    serve();
  }
}

TEST_F(Fork, MayComeWhileOtherThreadsCallAndSet) {
  std::optional<Module> module = load_model("gated_mlp", {.threads = 2});
  const Tensor bias = tensor_of({1, 2, 3});
  const std::jthread caller([&](const std::stop_token& stop) {
    for (int call = 0; !stop.stop_requested(); ++call) (*module)(wave({call % 3 + 1, 6}));
  });
  const std::jthread setter([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) module->set("down.bias", bias);
  });
  for (int round = 0; round < 5; ++round) {
    EXPECT_TRUE(succeeds_in_child([&] {
      std::vector<float> zeros(48);
      module->set("down.weight", Tensor::wrap(zeros.data(), {3, 16}));
      module->set("down.bias", bias);
      EXPECT_THAT(numbers_of((*module)(wave({1, 6}))), ElementsAre(1, 2, 3));
      module.reset();
    }));
  }
}

TEST_F(Fork, DoesNotWaitForACallAndCompilesTheClassThatItWasProfiling) {
  PausedCall paused(R"(
def forward(x, pauses: bool = True):
    torch.ops.host.pause(pauses and x[1].item() > 0)
    return x * 2 + 1
)");
  EXPECT_TRUE(succeeds_in_child([&] {
    call_until_compiled(*paused.module, tensor_of({0, 0, 0, 0}));
    paused.module.reset();
  }));
}

TEST_F(Fork, RefusesStateThatAnotherThreadWasWriting) {
  PausedCall paused(R"(
def forward(x, pauses: bool, seen: List[int] = []):
    seen.append(1)
    torch.ops.host.pause(pauses)
    return x
)");
  EXPECT_TRUE(succeeds_in_child([&] {
    EXPECT_THAT([&] { (*paused.module)(wave({4}), false); }, fails_with("half written"));
    paused.module.reset();
  }));
}

}  // namespace
}  // namespace relight
