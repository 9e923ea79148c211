// What assembly prepares, against the general forms that it stands for.

#include <cmath>
#include <limits>

#include <gtest/gtest.h>

#include "compiler/ir/text.h"
#include "interpreter/bytecode/bytecode.h"
#include "interpreter/module/module.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

std::vector<Value> edge_values(const Type& type) {
  if (type.is(Type::Kind::boolean)) return {true, false};
  if (type.is(Type::Kind::integer)) return {0, 1, -1, 7, -3, INT64_MAX, INT64_MIN};
  return {0.0, -0.0, 1.0, -2.5, 0x1p63, std::numeric_limits<double>::infinity(), std::nan("")};
}

std::string outcome_of(const std::function<Value()>& call) {
  try {
    return to_literal(call());
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(ScalarFunctions, AgreeWithTheirOperators) {
  int covered = 0;
  for (const Operator& op : Registry::builtin().operators()) {
    if (op.run_on_numbers == nullptr) continue;
    ++covered;
    const std::vector<Parameter>& parameters = op.schema.arguments;
    for (const Value& a : edge_values(*parameters.front().type)) {
      for (const Value& b : edge_values(*parameters.back().type)) {
        const std::vector arguments = parameters.size() == 1 ? std::vector{a} : std::vector{a, b};
        const auto directly = [&] {
          Value result;
          op.run_on_numbers(result, a, arguments.back());
          return result;
        };
        EXPECT_EQ(outcome_of(directly), outcome_of([&] { return op.call(arguments); }))
            << op.schema.qualified_name() << " of " << to_literal(a) << ", " << to_literal(b);
      }
    }
  }
  EXPECT_GE(covered, 44);
}

TEST(SizeFormulas, AgreeWithTheirExpressions) {
  SymbolTable table;
  const SymInt a(table.add(5, {}));
  const SymInt b(table.add(7, {}));
  const std::array<int64_t, 2> symbols = {11, -4};
  for (const SymInt& size :
       {SymInt(3), b, b * 6 - 2, a + b, a * a, a * b + a, floor_div(a, 2) + a}) {
    EXPECT_EQ(SizeFormula(size).evaluate(symbols.data()), size.evaluate(symbols.data()))
        << size.str();
  }
}

/// A group of two launches by hand: `scratch = x[0:2] * constant`, then `y[0:2] = scratch +
/// number`.
class HandMadeGroup : public testing::Test {
 protected:
  static float* floats(const Slot& slot) { return static_cast<float*>(slot.pointer); }

  static void multiply(const Slot* slots, int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      floats(slots[2])[at] = floats(slots[0])[at] * floats(slots[1])[at];
    }
  }

  static void add(const Slot* slots, int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      floats(slots[2])[at] = floats(slots[0])[at] + static_cast<float>(slots[1].floating);
    }
  }

  static Tensor vector(std::initializer_list<float> elements) {
    Tensor tensor = Tensor::empty(DType::float32, {std::ssize(elements)});
    std::ranges::copy(elements, tensor.data<float>());
    return tensor;
  }

  static Tensor pair_at(const Tensor& tensor, int64_t offset) {
    return tensor.view({DType::float32, {2}, {1}, offset});
  }

  static bool run(const Tensor& x, const Tensor& y) {
    using enum SlotSource::Kind;
    const auto graph = parse_graph(std::make_shared<Source>(
        Source{"test.ir", "graph(%x : Float(2), %y : Float(2), %n : float): return (%x)"}));
    const SymLayout pair{DType::float32, {2}, {1}};
    const Kernel kernel;
    const std::span<Var* const> inputs = graph->body()->parameters();
    const GroupPlan plan{
        .inputs = {inputs.begin(), inputs.end()},
        .scratch = {pair},
        .constants = {vector({0, 10, 100})},
        .launches =
            {{kernel, {{input_address, 0}, {constant_address, 0, 1}, {scratch_address}}, 2, 1},
             {kernel, {{scratch_address}, {input_number, 2}, {input_address, 1}}, 2, 1}},
        .written = {1},
        .disjoint = {{{0, pair}, {1, pair}}}};
    bool is_first = true;
    const CompiledGroup group({.plan = plan, .input_buffers = {{}, {}, {}}, .scratch_buffers = {0}},
                              {}, {.compile = [&](const Kernel&) {
                                return std::make_shared<const KernelFunction>(
                                    std::exchange(is_first, false) ? multiply : add);
                              }});

    int64_t symbol = 0;
    FrameState frame{.registers = {x, y, 0.5}, .symbols = {&symbol, 1}};
    frame.arena.resize(1);
    const std::array<Operand, 3> operands = {0, 1, 2};
    return group.run({.opcode = Opcode::launch, .inputs = operands}, frame);
  }
};

TEST_F(HandMadeGroup, RunsItsLaunchesInOrderAndEndsTheConstancyOfWhatItWrites) {
  const Tensor all = vector({1, 2, 3, 4});
  all.storage()->constancy().begin();
  EXPECT_TRUE(run(pair_at(all, 0), pair_at(all, 2)));
  EXPECT_EQ(to_literal(all), to_literal(vector({1, 2, 10.5, 200.5})));
  EXPECT_FALSE(all.storage()->constancy().holds());
}

TEST_F(HandMadeGroup, DeclinesRegionsThatOverlap) {
  const Tensor all = vector({1, 2, 3, 4});
  EXPECT_FALSE(run(pair_at(all, 0), pair_at(all, 1)));
  EXPECT_FALSE(run(pair_at(all, 2), pair_at(all, 1)));
  EXPECT_EQ(to_literal(all), to_literal(vector({1, 2, 3, 4})));
}

TEST(HoistedGuards, StopFailingInFrontOfALoopThatDoesNotRun) {
  Module module(Source{"test.py", R"(
def forward(n: int, flag: int):
    total = 0
    for i in range(n):
        if flag:
            total += i
    return total
)"},
                {.jit = JitMode::blocking});
  for (const int n : {50, 51, 52}) module.call("forward", {n, 1});
  CallStats stats;
  EXPECT_EQ(module.call("forward", {0, 0}, &stats).as_int(), 0);
  EXPECT_EQ(stats.bailouts, 1);
  for (int call = 0; call < 10; ++call) module.call("forward", {0, 0}, &stats);
  EXPECT_EQ(stats.bailouts, 0);
  EXPECT_EQ(module.call("forward", {60, 0}).as_int(), 0);
  EXPECT_EQ(module.call("forward", {4, 1}).as_int(), 6);
}

}  // namespace
}  // namespace relight
