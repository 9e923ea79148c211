#include "compiler/ir/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/ir/builder.h"
#include "runtime/operator/registry.h"
#include "runtime/support/error.h"
#include "tests/support/script.h"

namespace relight {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::unique_ptr<Graph> parse(const std::string& text) {
  return parse_graph(std::make_shared<Source>(Source{"test.ir", text}));
}

TEST(IrText, ReadsWhatPyTorchPrints) {
  EXPECT_EQ(print_graph(*parse(R"(
graph(%x.1 : Float(2, 3, strides=[3, 1], requires_grad=0, device=cpu),
      %y : Float(*, *)):
  %2 : bool = prim::Constant[value=1]()
  %3 : NoneType = prim::Constant()
  %4 : float = prim::Constant[value=1.0000000000000001e-05]() # model.py:4:11
  %5 : str = prim::Constant[value="a\n\"b\""]()
   = prim::Print(%2, %3, %4, %5)
  %6 : (Float(2, 3), Tensor) = prim::TupleConstruct(%x.1, %y)
  return (%6)
)")),
            R"(graph(%x : Float(2, 3), %y : Tensor):
  prim::Print(True, None, 1e-05, "a\n\"b\"")
  %0 : (Tensor, Tensor) = prim::TupleConstruct(%x, %y)
  return (%0)
)");
}

TEST(IrText, NamesTheLineOfAMistake) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"graph(%x):\n  return (%y)", "test.ir:2:13: %y is not defined"},
      {"graph(%x : Tensr):", "unknown type 'Tensr'"},
      {"graph(%x):\n  %y = aten::relu(%x", "test.ir:2:21: expected ','"},
      {"graph(%c : bool):\n  %y = prim::If(%c)\n  return (%y)",
       "prim::If has blocks that do not fit"},
      {"graph(%x):\n  %y = prim::Constant(%x)\n  return (%y)", "wrong number of inputs"},
      {"graph(%c : bool): prim::If(%c) block0(): %y : int[] = prim::ListConstruct() -> () "
       "block1(): -> () return (%y)",
       "not defined on every path"},
      {"graph(%x : " + std::string(1000, '('), "nested too deeply"},
  };
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { parse(mistake.first); }, ThrowsMessage<Error>(HasSubstr(mistake.second)));
  }
}

TEST(IrText, FailsOnAMissingOperatorOnlyWhenItIsReached) {
  const std::string text = R"(graph(%c : bool):
  %y : int = prim::If(%c)
    block0():
      %z : int = aten::no_such_thing(%c)
      -> (%z)
    block1():
      -> (1)
  return (%y))";
  EXPECT_EQ(run_script(text, {false}).as_int(), 1);
  EXPECT_THAT(
      [&] { run_script(text, {true}); },
      ThrowsMessage<Error>(testing::AllOf(HasSubstr("aten::no_such_thing"), HasSubstr(":4:7"))));
}

TEST(Schemas, PrintAndParseBack) {
  for (const Operator& op : Registry::builtin().operators()) {
    const std::string text = op.schema.str();
    EXPECT_EQ(Schema::parse(text).str(), text);
  }
}

TEST(Graphs, KeepTheirOrderThroughManyInsertionsAtOnePlace) {
  Graph graph;
  Node* anchor = Builder(graph.body()).constant(0)->node();
  for (int count = 0; count < 5000; ++count) {
    Node* added = Builder(anchor).constant(count)->node();
    if (count % 3 == 0) anchor = added;
  }
  const std::vector<Node*> nodes = graph.body()->nodes();
  EXPECT_TRUE(std::ranges::adjacent_find(nodes, std::not_fn(ProgramOrder())) == nodes.end());
}

}  // namespace
}  // namespace relight
