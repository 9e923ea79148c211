#include "compiler/passes/rewrites/rewriter.h"

#include <gtest/gtest.h>

#include "compiler/ir/text.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/containers.h"
#include "compiler/passes/dead_code.h"

namespace relight {
namespace {

// The replacements need only have the right number of results. They are never run.

/// A feeds B, and B feeds C and D.
const Rewrite diamond = {R"(
  graph(%x):
    %a = aten::neg(%x)
    %b = aten::exp(%a)
    %c = aten::relu(%b)
    %d = aten::tanh(%b)
    return (%c, %d))",
                         R"(
  graph(%x):
    %c, %d = aten::max(%x, 0, False)
    return (%c, %d))"};

/// Two nodes with nothing in common.
const Rewrite rootless = {R"(
  graph(%x, %y):
    %a = aten::sin(%x)
    %b = aten::cos(%y)
    return (%a, %b))",
                          R"(
  graph(%x, %y):
    %both : Tensor[] = prim::ListConstruct(%x, %y)
    %a, %b = prim::ListUnpack(%both)
    return (%a, %b))"};

std::unique_ptr<Graph> parse(const std::string& text) {
  return parse_graph(std::make_shared<Source>(Source{"test", text}));
}

std::string rewritten(const Rewrite& rewrite, const std::string& text) {
  const std::unique_ptr<Graph> graph = parse(text);
  Editor editor(*graph);
  const auto drop_tuples = [](Editor& edit, Node* node) {
    if (node->is(NodeKind::unpack_tuple)) eliminate_containers(edit, node);
    if (node->is(NodeKind::make_tuple)) remove_dead_code(edit, node);
  };
  run_to_fixed_point(editor, std::vector<Rule>{rewriter({rewrite}), drop_tuples});
  verify_structure(*graph);
  editor.aliases().lint();
  return print_graph(*graph);
}

void expect_rewrite(const Rewrite& rewrite, const std::string& before, const std::string& after) {
  EXPECT_EQ(rewritten(rewrite, before), print_graph(*parse(after)));
}

void expect_refusal(const Rewrite& rewrite, const std::string& text) {
  expect_rewrite(rewrite, text, text);
}

TEST(Rewriter, TurnsADiamondIntoOneNode) {
  expect_rewrite(diamond, R"(
    graph(%x : Float(4)):
      %a : Float(4) = aten::neg(%x)
      %b : Float(4) = aten::exp(%a)
      %d : Float(4) = aten::tanh(%b)
      %c : Float(4) = aten::relu(%b)
      return (%c, %d))",
                 R"(
    graph(%x : Float(4)):
      %c, %d = aten::max(%x, 0, False)
      %c.1 : Float(4) = prim::Guard(%c)
      %d.1 : Float(4) = prim::Guard(%d)
      return (%c.1, %d.1))");
}

TEST(Rewriter, JoinsParallelNodesAndMovesAUserBehindThem) {
  expect_rewrite(rootless, R"(
    graph(%x : Float(4)):
      %a : Float(4) = aten::sin(%x)
      %user : Float(4) = aten::neg(%a)
      %y : Float(4) = aten::exp(%x)
      %b : Float(4) = aten::cos(%y)
      return (%user, %b))",
                 R"(
    graph(%x : Float(4)):
      %y : Float(4) = aten::exp(%x)
      %both : Tensor[] = prim::ListConstruct(%x, %y)
      %a, %b = prim::ListUnpack(%both)
      %a.1 : Float(4) = prim::Guard(%a)
      %b.1 : Float(4) = prim::Guard(%b)
      %user : Float(4) = aten::neg(%a.1)
      return (%user, %b.1))");
}

TEST(Rewriter, HoistsAMatchWhoseFirstResultCannotWait) {
  expect_rewrite(rootless, R"(
    graph(%x : Float(4), %y : Float(4)):
      %a : Float(4) = aten::sin(%x)
      prim::Print(%a)
      %b : Float(4) = aten::cos(%y)
      return (%b))",
                 R"(
    graph(%x : Float(4), %y : Float(4)):
      %both : Tensor[] = prim::ListConstruct(%x, %y)
      %a, %b = prim::ListUnpack(%both)
      %a.1 : Float(4) = prim::Guard(%a)
      %b.1 : Float(4) = prim::Guard(%b)
      prim::Print(%a.1)
      return (%b.1))");
}

TEST(Rewriter, RefusesACycle) {
  expect_refusal(rootless, R"(
    graph(%x : Float(4)):
      %a : Float(4) = aten::sin(%x)
      %y : Float(4) = aten::neg(%a)
      %b : Float(4) = aten::cos(%y)
      return (%b))");
  expect_refusal(rootless, R"(
    graph(%x : Float(4)):
      %a : Float(4) = aten::sin(%x)
      %b : Float(4) = aten::cos(%a)
      return (%b))");
}

TEST(Rewriter, RefusesToCrossAWrite) {
  expect_refusal(rootless, R"(
    graph(%x : Float(4), %y : Float(4), %z : Float(4)):
      %a : Float(4) = aten::sin(%x)
      %written : Float(4) = aten::copy_(%y, %z, False)
      %b : Float(4) = aten::cos(%y)
      return (%a, %b))");
}

TEST(Rewriter, RefusesToCrossAGuardThatItMayRelyOn) {
  expect_refusal(rootless, R"(
    symbol s0 >= 2 ~4
    graph(%x : Float(s0), %y : Float(s0)):
      %a : Float(s0) = aten::sin(%x)
      prim::ResumePoint[index=0](%a, %y)
      prim::Guard[holds=s0 == 4]()
      %b : Float(s0) = aten::cos(%y)
      return (%a, %b))");
}

TEST(Rewriter, RefusesToDropAValueThatIsUsedElsewhere) {
  expect_refusal(diamond, R"(
    graph(%x : Float(4)):
      %a : Float(4) = aten::neg(%x)
      %b : Float(4) = aten::exp(%a)
      %c : Float(4) = aten::relu(%b)
      %d : Float(4) = aten::tanh(%b)
      return (%c, %d, %b))");
}

TEST(Rewriter, RefusesToDropAValueThatAnExitHolds) {
  expect_refusal(diamond, R"(
    graph(%x : Float(4), %flag : bool):
      %a : Float(4) = aten::neg(%x)
      %b : Float(4) = aten::exp(%a)
      %c : Float(4) = aten::relu(%b)
      %d : Float(4) = aten::tanh(%b)
      prim::BailOut[equals=True, index=0](%flag)
        block0():
          -> (%a)
      return (%c, %d))");
}

TEST(Rewriter, RefusesNodesInDifferentBlocks) {
  expect_refusal(rootless, R"(
    graph(%x : Float(4), %y : Float(4), %flag : bool):
      %a : Float(4) = aten::sin(%x)
      %z = prim::If(%flag)
        block0():
          %b : Float(4) = aten::cos(%y)
          -> (%b)
        block1():
          -> (%y)
      return (%a, %z))");
}

TEST(Rewriter, RefusesNodesThatMayFail) {
  expect_refusal(rootless, R"(
    graph(%x, %y):
      %a = aten::sin(%x)
      %b = aten::cos(%y)
      return (%a, %b))");
}

TEST(Rewriter, AsksTheCondition) {
  Rewrite only_doubles = rootless;
  only_doubles.condition = [](const Match& match) {
    return match.layout("y").dtype == DType::float64;
  };
  const auto text = [](const std::string& type) {
    return "graph(%x : Float(4), %y : " + type +
           "(4)): %a : Float(4) = aten::sin(%x) %b : " + type +
           "(4) = aten::cos(%y) return (%a, %b)";
  };
  expect_refusal(only_doubles, text("Float"));
  EXPECT_EQ(rewritten(only_doubles, text("Double")), rewritten(rootless, text("Double")));
  EXPECT_NE(rewritten(only_doubles, text("Double")), print_graph(*parse(text("Double"))));
}

}  // namespace
}  // namespace relight
