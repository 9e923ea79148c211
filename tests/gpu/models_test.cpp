// Whole archives on the GPU, against the results that PyTorch gave on the CPU.

#include <gmock/gmock.h>

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/device.h"
#include "tests/support/closeness.h"
#include "tests/support/device.h"
#include "tests/support/files.h"

namespace relight {
namespace {

/// Leaves the original, which may be the model's own state, where it is.
Value copied_to_host(const Value& value) {
  if (!value.is(Value::Tag::tuple) && !value.is(Value::Tag::list) && !value.is(Value::Tag::dict))
    return to_host(value);
  if (value.is(Value::Tag::dict)) {
    const Ref<Dict> dict = make_ref<Dict>();
    for (const auto& [key, item] : value.as_dict().entries()) dict->set(key, copied_to_host(item));
    return dict;
  }
  std::vector<Value> items = value.is(Value::Tag::list) ? value.as_list().items : value.as_tuple();
  for (Value& item : items) item = copied_to_host(item);
  return value.is(Value::Tag::list) ? Value::list(items) : Value::tuple(items);
}

class Models : public testing::TestWithParam<const char*> {
 protected:
  static std::string file(const char* name) {
    return fixture(fmt::format("models/{}/{}", GetParam(), name));
  }

  static void expect_results(Options options) {
    options.device = Device::cuda;
    Module module(file("model.pt"), options);
    const Value calls = load_value(file("calls.pt"));
    std::vector<Value> results;
    int64_t bailouts = 0;
    for (const Value& call : calls.as_list().items) {
      CallStats stats;
      try {
        results.push_back(copied_to_host(call_forward(module, call.as_tuple(), &stats)));
      } catch (const Error& error) {
        const Ref<Dict> failure = make_ref<Dict>();
        failure->set("error", error.what());
        results.emplace_back(failure);
      }
      bailouts += stats.bailouts;
    }
    expect_close(Value::list(results), load_value(file("expected.pt")));
    const std::string failure = module.compiler_stats().failure;
    if (failure.find("CUDA_HOME") != std::string::npos) GTEST_SKIP() << failure;
    EXPECT_EQ(failure, "");
    if (options.fail_guard_every == 1) EXPECT_GT(bailouts, 0);
  }
};

TEST_P(Models, GivePyTorchsResultsInTheInterpreter) { expect_results({.jit = JitMode::off}); }

TEST_P(Models, GivePyTorchsResultsWhileCompilingInTheBackground) { expect_results({}); }

TEST_P(Models, GivePyTorchsResultsInOptimizedCodeAndAfterBailouts) {
  expect_results({.jit = JitMode::blocking, .verify = true});
  expect_results({.jit = JitMode::blocking, .fail_guard_every = 7});
  expect_results({.jit = JitMode::blocking, .fail_guard_every = 1});
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Models, testing::ValuesIn(fixture_models),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace relight
