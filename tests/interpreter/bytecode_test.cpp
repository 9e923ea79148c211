#include "interpreter/bytecode/bytecode.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/ir/text.h"
#include "interpreter/bytecode/guard_check.h"
#include "interpreter/tiering/profile.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"
#include "tests/support/script.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::unique_ptr<Graph> parse(const std::string& text) {
  return parse_graph(std::make_shared<Source>(Source{"test.ir", text}));
}

Tensor strided(Sizes sizes, Sizes strides, DType dtype = DType::float32) {
  return Tensor::empty(dtype, {1000}).view({dtype, std::move(sizes), std::move(strides)});
}

TEST(Bytecode, FreesEachTensorAtItsLastUseAndReusesItsRegister) {
  const auto graph = parse(R"(
    graph(%x, %unused):
      %a = aten::neg(%x)
      %b = aten::mul(%a, %x)
      %c = aten::neg(%b)
      return (%c))");
  EXPECT_EQ(print_bytecode(compile_baseline(*graph, false)),
            "   0  drop () drops r1\n"
            "   1  r1 = call_tensor_op aten::neg (r0)\n"
            "   2  r2 = call_tensor_op aten::mul.Tensor (r1, r0) drops r0, r1\n"
            "   3  r1 = call_tensor_op aten::neg (r2) drops r2\n"
            "   4  finish (r1)\n");
}

TEST(Bytecode, MovesCarriedValuesAllAtOnce) {
  const Value result = run_script(R"(
def forward(n: int):
    a, b, c = "a", "b", "c"
    for _ in range(n):
        a, b, c = b, c, a
    return a + b + c
)",
                                  {4});
  EXPECT_EQ(result.as_string(), "bca");
}

TEST(Bytecode, KeepsAnInitialValueThatTheBodyReads) {
  const Value result = run_script(R"(
def forward(start: str, n: int):
    text = start
    for _ in range(n):
        text = text + start
    return text
)",
                                  {"ab", 2});
  EXPECT_EQ(result.as_string(), "ababab");
}

TEST(Arguments, AreConvertedCompletedAndChecked) {
  const std::string source =
      "def forward(x: float, sizes: List[int], last: int = 7): return x, sizes, last";
  EXPECT_EQ(to_literal(run_script(source, {1, Value::tuple({2, 3})})), "(1., [2, 3], 7)");
  EXPECT_THAT([&] { run_script(source, {1.0}); },
              ThrowsMessage<Error>(HasSubstr("missing the argument 'sizes'")));
  EXPECT_THAT([&] { run_script(source, {"one", 2}); },
              ThrowsMessage<Error>(HasSubstr("float for 'x', but was given str")));
  EXPECT_THAT([&] { run_script(source, {1, 2, 3, 4}); },
              ThrowsMessage<Error>(HasSubstr("at most 3")));
}

TEST(IrPrograms, MayNotClaimFactsOrHoldGuards) {
  const Value rank = run_script("graph(%x : Float(2, 2)): %r : int = aten::dim(%x) return (%r)",
                                {strided({5}, {1})});
  EXPECT_EQ(rank.as_int(), 1);
  EXPECT_THAT([] { run_script("graph(%n : int): prim::Guard[equals=1](%n) return (%n)", {1}); },
              ThrowsMessage<Error>(HasSubstr("only the optimizer")));
}

std::string guess_after(const std::vector<Value>& values) {
  Profile profile;
  for (const Value& value : values) profile.record(3, value);
  return print_attribute(profile.guess(3));
}

TEST(Profiles, WidenAndPreferAGeneralExample) {
  EXPECT_EQ(guess_after({}), "[reached=False]");
  EXPECT_EQ(guess_after({5, 9, 1}), "[seen=1..9 ~9]");
  EXPECT_EQ(guess_after({true, true}), "[always=True]");
  EXPECT_EQ(guess_after({true, false, true}), "");
  EXPECT_EQ(guess_after({5, Value()}), "");
  EXPECT_EQ(guess_after({strided({3, 4}, {4, 1}), strided({1, 4}, {77, 1})}),
            "[seen=Float(1..3 ~3, 4)]");
  EXPECT_EQ(guess_after({strided({3, 4}, {4, 1}), strided({3, 4}, {8, 1})}),
            "[seen=Float(3, 4, strides=[4..8 ~8, 1])]");
}

TEST(Profiles, FollowTheLatestKindUnlessItTakesTurnsWithNone) {
  const Tensor vector = strided({3}, {1});
  const Tensor integers = strided({3}, {1}, DType::int64);
  EXPECT_EQ(guess_after({vector, integers}), "[seen=Long(3)]");
  EXPECT_EQ(guess_after({strided({5}, {1}), integers, vector}), "[seen=Float(3..5 ~3)]");
  EXPECT_EQ(guess_after({vector, integers, vector, integers}), "[seen=Long(3)]");
  EXPECT_EQ(guess_after({Value(), vector}), "[seen=Float(3)]");
  EXPECT_EQ(guess_after({Value(), vector, Value(), vector}), "");
}

TEST(Guards, BindSymbolsAndIgnoreStridesThatDoNotMatter) {
  const auto graph = parse(R"(
    symbol s0 >= 1 ~4
    graph(%x):
      %square : Float(s0, s0) = prim::Guard[binds=[s0]](%x)
      return (%square))");
  const Node* guard = graph->body()->nodes().back();
  int64_t symbol = 0;
  const auto passes = [&](const Value& value) { return GuardCheck(guard).holds(value, &symbol); };
  EXPECT_TRUE(passes(strided({7, 7}, {7, 1})));
  EXPECT_EQ(symbol, 7);
  EXPECT_TRUE(passes(strided({1, 1}, {9, 9})));
  EXPECT_FALSE(passes(strided({0, 0}, {1, 1})));
  EXPECT_FALSE(passes(strided({7, 6}, {6, 1})));
  EXPECT_FALSE(passes(strided({7, 7}, {1, 7})));
  EXPECT_FALSE(passes(strided({7, 7}, {7, 1}, DType::float64)));
  EXPECT_FALSE(passes(strided({7}, {1})));
  EXPECT_FALSE(passes(Value()));
}

}  // namespace
}  // namespace relight
