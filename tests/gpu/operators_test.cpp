// Every operator on the GPU against itself on the CPU, on random and often invalid arguments.

#include <set>

#include <gmock/gmock.h>

#include "interpreter/gpu/gpu_call.h"
#include "interpreter/tiering/engine.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/operator/registry.h"
#include "runtime/value_text.h"
#include "tests/gpu/against_cpu.h"
#include "tests/ops/random_calls.h"
#include "tests/support/device.h"

namespace relight {
namespace {

constexpr int shards = 8;
/// Each call that succeeds compiles a kernel.
constexpr int valid_calls = 2;
constexpr uint32_t most_calls = 30;

/// The result or the message, and the arguments afterwards.
template <class Run>
Value outcome(uint32_t seed, const Operator& op, const Run& run) {
  RandomCalls source(seed);
  std::vector<Value> values;
  const std::optional<std::vector<Fact>> facts = source.facts(op.schema);
  if (!facts) return "an optional argument has a type that cannot be drawn";
  for (const Fact& fact : *facts) values.push_back(source.instantiate(fact, source.hints()));
  try {
    values.push_back(run(values));
  } catch (const Error& error) {
    return error.what();
  }
  return Value::tuple(values);
}

Value run_on_gpu(Engine& engine, const Operator& op, const std::vector<Value>& arguments) {
  std::vector<const Value*> pointers;
  for (const Value& argument : arguments) {
    move_tensors(argument, engine.backend.stream);
    pointers.push_back(&argument);
  }
  CallStats stats;
  GpuCall call(*engine.gpu_operators, stats);
  const Value result =
      call.complete([&] { return call.run(op, {pointers.data(), pointers.size()}, {}); });
  for_each_tensor(result, [](const Tensor& tensor) { EXPECT_NE(tensor.stream(), nullptr); });
  return result;
}

bool is_compared(const Operator& op) {
  const std::set<std::string_view> about_devices = {"prim::device",     "prim::is_cpu",
                                                    "prim::is_cuda",    "aten::get_device",
                                                    "relight::has_gpu", "relight::module_device"};
  return op.run && !op.traits.has_side_effects && !about_devices.contains(op.schema.name) &&
         op.traits.whereabouts == Whereabouts::with_operands && RandomCalls(0).facts(op.schema);
}

class Operators : public testing::TestWithParam<int> {};

TEST_P(Operators, DoAsOnTheCpu) {
  Engine engine({.device = Device::cuda});
  for (int number = 0; const Operator& op : Registry::builtin().operators()) {
    if (number++ % shards != GetParam() || !is_compared(op)) continue;
    for (uint32_t seed = 0, valid = 0; seed < most_calls && valid < valid_calls; ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", op.schema.str(), seed));
      const Value expected =
          outcome(seed, op, [&](const auto& arguments) { return op.call(arguments); });
      expect_same(outcome(seed, op,
                          [&](const auto& arguments) { return run_on_gpu(engine, op, arguments); }),
                  expected);
      valid += expected.is(Value::Tag::tuple) ? 1 : 0;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shards, Operators, testing::Range(0, shards));

}  // namespace
}  // namespace relight
