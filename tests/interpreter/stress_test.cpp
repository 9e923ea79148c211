// The harness must be able to fail.

#include <cmath>

#include <gmock/gmock.h>

#include "compiler/frontend/program.h"
#include "compiler/pipeline.h"
#include "interpreter/bytecode/interpreter.h"
#include "runtime/tensor_copy.h"
#include "tools/cli/stress/comparison.h"
#include "tools/cli/stress/shrink.h"

namespace relight::stress {
namespace {

using testing::HasSubstr;

Tensor matrix(double element, DType dtype = DType::float32) {
  Tensor tensor = Tensor::empty(dtype, {2, 2});
  fill_with_number(tensor, element);
  return tensor;
}

std::string difference(const Outcome& expected, const Outcome& seen) {
  return Comparison(1e-4).find_difference(expected, seen).value_or("");
}

TEST(Comparison, AllowsRoundingAndNoMore) {
  EXPECT_EQ(difference({matrix(100)}, {matrix(100.005)}), "");
  EXPECT_EQ(difference({matrix(NAN)}, {matrix(NAN)}), "");
  EXPECT_EQ(difference({.printed = "at 1: [2.50001]"}, {.printed = "at 1: [2.5]"}), "");
  EXPECT_THAT(difference({.printed = "[2.51]"}, {.printed = "[2.5]"}), HasSubstr("printed"));
  EXPECT_THAT(difference({.printed = "100000"}, {.printed = "100001"}), HasSubstr("printed"));
  EXPECT_THAT(difference({matrix(100)}, {matrix(100.02)}), HasSubstr("4 of 4 elements"));
  EXPECT_THAT(difference({matrix(1)}, {matrix(NAN)}), HasSubstr("nan"));
  EXPECT_THAT(difference({matrix(INFINITY)}, {matrix(1e30)}), HasSubstr("inf"));
  EXPECT_THAT(difference({matrix(1e6, DType::int64)}, {matrix(1e6 + 1, DType::int64)}),
              HasSubstr("1000001"));
}

TEST(Comparison, AllowsRoundingInAnyText) {
  EXPECT_EQ(difference({"sum 24.079202"}, {"sum 24.079204"}), "");
  EXPECT_EQ(difference({.error = "sum 24.079202"}, {.error = "sum 24.079204"}), "");
  EXPECT_THAT(difference({.error = "sum 24.1"}, {.error = "sum 24.2"}), HasSubstr("error differs"));
}

TEST(Comparison, IsNotBlindedByAMask) {
  const auto masked = [](double element, float mask) {
    const Tensor tensor = matrix(element);
    std::fill_n(tensor.data<float>(), 3, mask);
    return Outcome{tensor};
  };
  EXPECT_THAT(difference(masked(1, -1e9), masked(1.01, -1e9)), HasSubstr("1 of 4 elements"));
  EXPECT_EQ(difference(masked(1, -1e4), masked(1, -1.00001e4)), "");
  EXPECT_EQ(difference(masked(1000, 1e5), masked(1001, 1e5)), "");
}

TEST(Comparison, SeesAllThatACallerCan) {
  const Tensor x = matrix(1);
  const Tensor transposed = matrix(1).view({x.dtype(), {2, 2}, {1, 2}});
  EXPECT_THAT(difference({x}, {transposed}), HasSubstr("strides [1,2]"));
  EXPECT_THAT(difference({x}, {matrix(1, DType::float64)}), HasSubstr("f64"));
  EXPECT_THAT(difference({.result = matrix(1), .arguments = {x}}, {.result = x, .arguments = {x}}),
              HasSubstr("the memory of arguments[0]"));
  EXPECT_THAT(difference({.arguments = {Value::list({1})}}, {.arguments = {Value::list({1, 2})}}),
              HasSubstr("arguments[0] differs in length"));
  EXPECT_THAT(difference({.attributes = {{"count", 1}}}, {.attributes = {{"count", 2}}}),
              HasSubstr("self.count"));
  EXPECT_THAT(difference({.error = "bad"}, {}), HasSubstr("the error differs"));
  EXPECT_THAT(difference({.printed = "1\n"}, {.printed = "1\n1\n"}), HasSubstr("printed"));
}

TEST(Shrink, KeepsOnlyWhatTheFailureNeeds) {
  const RandomProgram program = {R"(def unused(x):
  return x

def forward(a, b):
  c = a * 2
  for i in range(3):
    if bool(a[0] > 0):
      b.add_(torch.tanh((a - c).t()).flip(0))
    c = c + 1
  return b, c
)",
                                 {{1}, {2}, {3}}};
  const RandomProgram small = shrink(program, [](const RandomProgram& candidate) {
    const auto is_second = [](const Call& call) { return call[0].is_same(2); };
    return candidate.source.find(".flip(0)") != std::string::npos &&
           std::ranges::any_of(candidate.calls, is_second);
  });
  EXPECT_EQ(small.source, "def forward(a, b):\n  b.add_(a.flip(0))\n");
  EXPECT_EQ(small.calls.size(), 1);
}

TEST(CheckFacts, ReportsAFactThatIsFalse) {
  const std::unique_ptr<Graph> graph =
      parse_program({"test.py", "def forward(x):\n  return x.relu()"})->compile("forward").graph;
  graph->body()->results()[0]->set_fact(symbolic(matrix(0).layout()));
  optimize(*graph, {.check_facts = true});
  const Bytecode code = compile_optimized(*graph, {});
  const auto call = [&](Value argument) {
    CallStats stats;
    GuardStress every_check(1);
    Context context{.stats = stats, .stress = &every_check};
    return std::holds_alternative<Value>(interpret(code, {&argument, 1}, context));
  };
  EXPECT_TRUE(call(matrix(1)));
  EXPECT_THAT([&] { call(matrix(1, DType::int64)); },
              testing::ThrowsMessage<std::logic_error>(
                  testing::AllOf(HasSubstr("proved float32 [2, 2]"), HasSubstr("found int64"))));
}

}  // namespace
}  // namespace relight::stress
