// The optimizer against the interpreter, on seeded programs. After each pass, `verify` also holds
// the alias database as updated against one built afresh.

#include "tests/interpreter/random_program.h"

#include <algorithm>
#include <cstdlib>

#include <gtest/gtest.h>

#include "interpreter/module.h"
#include "runtime/containers.h"
#include "runtime/error.h"
#include "runtime/value_text.h"
#include "tests/support/device.h"

namespace relight {
namespace {

constexpr int calls_per_program = 14;

/// All that a caller could observe of the values: elements, layouts and which share a storage.
void describe(const Value& value, std::vector<const Storage*>& storages, std::string& text) {
  if (value.is(Value::Tag::tuple) || value.is(Value::Tag::list)) {
    for (const Value& item :
         value.is(Value::Tag::list) ? value.as_list().items : value.as_tuple()) {
      describe(item, storages, text);
    }
    return;
  }
  text += to_literal(value);
  if (value.is_tensor()) {
    const Tensor& tensor = value.as_tensor();
    storages.push_back(tensor.storage().get());
    text += fmt::format(" storage {} order {}",
                        std::ranges::find(storages, storages.back()) - storages.begin(),
                        sizes_text(dense_order(tensor.layout()).value_or(DimOrder())));
  }
  text += "\n";
}

std::vector<std::string> observe(uint32_t seed, const Options& options, int64_t& optimized_calls) {
  Module module(Source{"random.py", random_program(seed)}, options);
  module.method("forward");
  std::vector<std::string> observations;
  for (std::vector<Value>& arguments : random_calls(seed, calls_per_program)) {
    CallStats stats;
    Value result;
    try {
      result = call_forward(module, arguments, &stats);
    } catch (const Error& error) {
      result = error.what();
    }
    optimized_calls += stats.optimized ? 1 : 0;
    arguments.push_back(result);
    std::vector<const Storage*> storages;
    describe(Value::tuple(arguments), storages, observations.emplace_back());
  }
  return observations;
}

/// RELIGHT_RANDOM_PROGRAMS asks for a longer search.
uint32_t program_count() {
  const char* asked = std::getenv("RELIGHT_RANDOM_PROGRAMS");
  if (asked != nullptr) return std::stoul(asked);
  return tested_device == Device::cpu ? 40 : 10;
}

class RandomPrograms : public testing::TestWithParam<uint32_t> {};

TEST_P(RandomPrograms, BehaveAsInTheInterpreter) {
  const uint32_t seed = GetParam();
  SCOPED_TRACE(random_program(seed));
  int64_t optimized_calls = 0;
  const std::vector<std::string> expected =
      observe(seed, {.jit = JitMode::off, .device = tested_device}, optimized_calls);
  for (const int64_t period : {int64_t{0}, int64_t{2 + seed % 11}}) {
    const Options options{.jit = JitMode::blocking,
                          .hot_loop_after = seed % 3 == 0 ? 2 : 1000,
                          .fail_guard_every = period,
                          .threads = 1,
                          .device = tested_device,
                          .verify = true};
    const std::vector<std::string> observed = observe(seed, options, optimized_calls);
    for (size_t call = 0; call < expected.size(); ++call) {
      ASSERT_EQ(observed[call], expected[call]) << "call " << call << ", failing every " << period;
    }
  }
  EXPECT_GT(optimized_calls, calls_per_program);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomPrograms, testing::Range(0U, program_count()));

}  // namespace
}  // namespace relight
