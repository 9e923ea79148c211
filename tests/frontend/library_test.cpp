// The graphs that the frontend makes, from the saved form, from composites and from IR text.

#include "compiler/frontend/library.h"

#include <map>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/frontend/composites.h"
#include "compiler/ir/text.h"
#include "runtime/operator/registry.h"

namespace relight {
namespace {

using testing::AnyOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::vector<Node*> nodes_named(const Graph& graph, std::string_view name) {
  std::vector<Node*> nodes = graph.body()->nodes_recursively();
  std::erase_if(nodes, [&](const Node* node) { return node->name() != name; });
  return nodes;
}

class SavedForm : public testing::Test {
 protected:
  const std::map<std::string, std::string> files = {{"__torch__", R"(class Net(Module):
  __parameters__ = ["bias", ]
  bias : Optional[Tensor]
  __annotations__["0"] = __torch__.layers.Inner
  width : Final[int] = 3
  def forward(self: __torch__.Net,
    n: int=CONSTANTS.c0) -> int:
    _0 = __torch__.layers.twice
    total = self.width
    for i in range(n):
      total = _0(torch.add(total, i), )
    return total
  def broken(self: __torch__.Net) -> int:
    return (getattr(self, "0")).missing
)"},
                                                    {"__torch__.layers", R"(class Inner(Module):
  training : bool
def twice(n: int) -> int:
  return torch.mul(n, 2)
)"}};
  Library library{code(), {Value(7)}};

 private:
  SavedCode code() const {
    SavedCode saved;
    for (const auto& [prefix, text] : files) saved.files[prefix] = {prefix, text};
    return saved;
  }
};

TEST_F(SavedForm, GivesAClassItsFieldsButNotItsConstants) {
  const TypePtr type = library.find_type("__torch__.Net");
  EXPECT_THAT(type->fields(), ElementsAre("bias", "0"));
  EXPECT_EQ(type->elements()[1]->name(), "__torch__.layers.Inner");
  EXPECT_EQ(library.find_type("__torch__.elsewhere.Net"), nullptr);
  EXPECT_THAT(library.method_names("__torch__.Net"), ElementsAre("forward", "broken"));
}

TEST_F(SavedForm, CompilesEachMethodOnItsOwn) {
  EXPECT_THROW(library.method("__torch__.Net", "broken"), Error);
  const Method method = library.method("__torch__.Net", "forward");
  ASSERT_EQ(method.signature.arguments.size(), 1);
  EXPECT_EQ(method.signature.arguments[0].default_value->as_int(), 7);
}

TEST_F(SavedForm, MakesACountedLoopOfARange) {
  const Method method = library.method("__torch__.Net", "forward");
  const Node* loop = nodes_named(*method.graph, "prim::Loop").at(0);
  EXPECT_EQ(loop->input(0), method.graph->body()->parameters()[1]);
  EXPECT_TRUE(loop->input(1)->constant()->as_bool());
  EXPECT_TRUE(loop->block()->results()[0]->constant()->as_bool());
  EXPECT_EQ(loop->block()->parameters()[0]->name, "i");
}

TEST_F(SavedForm, LocatesInlinedNodesAtTheirCallers) {
  const Method method = library.method("__torch__.Net", "forward");
  const Location& location = *nodes_named(*method.graph, "aten::mul").at(0)->location;
  EXPECT_EQ(location.position(), "__torch__.layers:4:10");
  EXPECT_EQ(location.caller->position(), "__torch__:11:15");
}

TEST(Composites, CallOnlyOperatorsThatExist) {
  for (const Operator& op : Registry::builtin().operators()) {
    if (op.form != Form::composite) continue;
    SCOPED_TRACE(op.schema.str());
    const Graph& graph = *frontend::compiled_composite(op).graph;
    for (const Node* node : nodes_named(graph, "relight::unsupported")) {
      const std::string& message = node->input()->constant()->as_string();
      EXPECT_THAT(message, Not(AnyOf(HasSubstr("no operator"), HasSubstr("no overload"))));
    }
  }
}

TEST(GraphText, BecomesAMethodWithOneResultAndNoComposites) {
  const Method method = parse_program({"a.ir", R"(
    # A comment may come first.
    graph(%x : Tensor):
      %y : Tensor = aten::relu_(%x)
      return (%x, %y)
  )"})
                            ->compile("forward");
  EXPECT_EQ(method.signature.results.at(0).type->str(), "(Tensor, Tensor)");
  EXPECT_THAT(print_graph(*method.graph), HasSubstr("relight::assign"));
  EXPECT_THAT(print_graph(*method.graph), Not(HasSubstr("relu_")));
}

}  // namespace
}  // namespace relight
