#include "compiler/analysis/alias_db.h"

#include <algorithm>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "compiler/ir/text.h"
#include "compiler/passes/editor.h"

namespace relight {
namespace {

class Aliases : public testing::Test {
 protected:
  void load(const std::string& text) {
    editor_.reset();
    graph_ = parse_graph(std::make_shared<Source>(Source{"test", text}));
    editor_.emplace(*graph_);
  }

  Var* var(std::string_view name) const {
    Var* found = nullptr;
    for_each_within(graph_->body(), [&](const Node* node) {
      for (Var* output : node->outputs()) found = output->name == name ? output : found;
    });
    return found;
  }
  Node* node(std::string_view name) const { return var(name)->node(); }
  Editor& editor() { return *editor_; }
  const AliasDb& db() const { return editor_->aliases(); }
  bool alias(std::string_view a, std::string_view b) const {
    return db().may_alias(var(a), var(b));
  }

 private:
  std::unique_ptr<Graph> graph_;
  std::optional<Editor> editor_;
};

TEST_F(Aliases, FollowViewsBranchesAndLoops) {
  load(R"(
    graph(%x, %y, %c : bool):
      %a = aten::neg(%x)
      %b = aten::neg(%x)
      %apart = aten::neg(%x)
      %row = aten::select(%a, 0, 0)
      %either = prim::If(%c)
        block0():
          -> (%row)
        block1():
          -> (%b)
      %p, %q = prim::Loop(9, True, %x, %apart)
        block0(%i : int, %old, %new):
          %made = aten::neg(%old)
          -> (True, %new, %made)
      return (%c))");
  EXPECT_TRUE(alias("x", "y"));
  EXPECT_TRUE(alias("row", "a"));
  EXPECT_TRUE(alias("either", "a"));
  EXPECT_TRUE(alias("either", "b"));
  EXPECT_TRUE(alias("old", "made"));
  EXPECT_TRUE(alias("p", "apart"));
  EXPECT_FALSE(alias("a", "b"));
  EXPECT_FALSE(alias("a", "x"));
  EXPECT_FALSE(alias("either", "apart"));
  EXPECT_FALSE(alias("q", "x"));
}

TEST_F(Aliases, FollowContainersAndAttributes) {
  load(R"(
    graph(%self : __torch__.M, %x, %i : int):
      %listed = aten::neg(%x)
      %appended = aten::neg(%x)
      %stored = aten::neg(%x)
      %private = aten::neg(%x)
      %list : Tensor[] = prim::ListConstruct(%listed)
      %same : Tensor[] = aten::append(%list, %appended)
      %item = aten::__getitem__(%list, %i)
      prim::SetAttr[name="kept"](%self, %stored)
      %loaded = prim::GetAttr[name="other"](%self)
      %written = aten::copy_(%item, %private, False)
      return (%i))");
  EXPECT_TRUE(alias("item", "listed"));
  EXPECT_TRUE(alias("item", "appended"));
  EXPECT_TRUE(alias("loaded", "stored"));
  EXPECT_FALSE(alias("loaded", "listed"));
  EXPECT_FALSE(db().escapes(var("listed")));
  for (const char* name : {"listed", "appended", "stored", "x", "list"}) {
    EXPECT_TRUE(db().has_writers(var(name))) << name;
  }
  EXPECT_FALSE(db().has_writers(var("private")));
}

TEST_F(Aliases, SeeAWriteLaterInALoopAsComingBetween) {
  load(R"(
    graph(%x, %y):
      %a = aten::neg(%x)
      %before = aten::neg(%a)
      prim::Loop(9, True)
        block0(%i : int):
          %inside = aten::neg(%a)
          %written = aten::copy_(%a, %y, False)
          -> (True)
      return (%x))");
  EXPECT_FALSE(db().is_written_between(var("a"), node("a"), node("before")));
  EXPECT_TRUE(db().is_written_between(var("a"), node("a"), node("inside")));
  EXPECT_FALSE(db().is_written_between(var("x"), node("a"), node("inside")));
}

TEST_F(Aliases, TellWhereANodeCanMove) {
  load(R"(
    graph(%x, %y):
      %a = aten::neg(%x)
      %reader = aten::neg(%a)
      %bystander = aten::neg(%x)
      %written = aten::copy_(%a, %y, False)
      %user = aten::neg(%bystander)
      %last = aten::neg(%x)
      %late_reader = aten::neg(%a)
      return (%x))");
  EXPECT_TRUE(db().can_move_before(node("reader"), node("written")));
  EXPECT_TRUE(db().can_move_before(node("bystander"), node("user")));
  EXPECT_TRUE(db().can_move_before(node("last"), node("a")));
  EXPECT_FALSE(db().can_move_before(node("reader"), node("user")));
  EXPECT_FALSE(db().can_move_before(node("late_reader"), node("written")));
  EXPECT_FALSE(db().can_move_before(node("written"), node("bystander")));
}

TEST_F(Aliases, StaySoundAlongALongRowOfBranches) {
  std::string text = "graph(%x, %flag : bool): %v0 = aten::neg(%x) %apart = aten::neg(%x)";
  for (int index = 0; index < 100; ++index) {
    text += fmt::format(R"(
      %v{1} = prim::If(%flag)
        block0():
          %new{0} = aten::neg(%x)
          -> (%new{0})
        block1():
          -> (%v{0}))",
                        index, index + 1);
  }
  load(text + " %written = aten::copy_(%v100, %x, False) return (%x)");
  EXPECT_TRUE(alias("v0", "v100"));
  EXPECT_TRUE(db().has_writers(node("v0")->output()));
  EXPECT_FALSE(alias("apart", "v100"));

  for (int index = 1; index <= 100; ++index) {
    Node* branch = node(fmt::format("v{}", index));
    editor().inline_block(branch, branch->block(0));
    db().lint();
  }
  EXPECT_FALSE(db().has_writers(node("v0")->output()));
  EXPECT_TRUE(db().has_writers(node("new99")->output()));
}

TEST_F(Aliases, RegainPrecisionAsTheGraphIsEdited) {
  load(R"(
    graph(%x, %log : Tensor[]):
      %a = aten::neg(%x)
      %b = aten::neg(%x)
      %row = aten::select(%a, 0, 0)
      %written = aten::copy_(%row, %x, False)
      %same : Tensor[] = aten::append(%log, %b)
      return (%x))");
  EXPECT_TRUE(alias("b", "x"));
  editor().erase(node("same"));
  EXPECT_FALSE(alias("b", "x"));

  editor().set_input(node("row"), 0, var("b"));
  EXPECT_FALSE(db().has_writers(var("a")));
  EXPECT_TRUE(db().has_writers(var("b")));
  db().lint();
}

TEST_F(Aliases, LintFindsEditsBehindItsBack) {
  const std::string text = "graph(%x): %a = aten::neg(%x) %v = aten::t(%x) return (%x)";
  load(text);
  Builder(node("a")).call("aten::neg", {var("x")});
  EXPECT_THROW(db().lint(), std::logic_error);
  load(text);
  node("a")->erase();
  EXPECT_THROW(db().lint(), std::logic_error);
  load(text);
  node("v")->set_input(0, var("a"));
  EXPECT_THROW(db().lint(), std::logic_error);
}

/// Inserts, rewires and erases at random.
class RandomEditor {
 public:
  RandomEditor(Editor& editor, uint32_t seed, bool with_loops)
      : editor_(editor), dice_(seed), with_loops_(with_loops) {}

  void edit() {
    std::vector<Node*> places;
    for_each_within(editor_.graph().body(), [&](Node* node) {
      if (!node->is(NodeKind::parameters) && !node->is(NodeKind::constant)) places.push_back(node);
    });
    Node* node = places[dice_() % places.size()];
    const uint32_t choice = dice_() % 10;
    if (choice < 6) {
      editor_.insert(node, [&](Builder& builder) { build(builder); });
    } else if (choice < 8) {
      for (size_t index = 0; index < node->inputs().size(); ++index) {
        if (is_tensor(node->input(index))) editor_.set_input(node, index, tensor_before(node));
      }
    } else if (!node->is(NodeKind::results) && std::ranges::all_of(node->outputs(), is_tensor)) {
      std::vector<Var*> replacements;
      while (replacements.size() < node->outputs().size())
        replacements.push_back(tensor_before(node));
      editor_.replace(node, replacements);
    }
  }

  std::vector<Var*> tensors_before(const Node* place) const {
    std::vector<Var*> tensors;
    for_each_within(editor_.graph().body(), [&](const Node* node) {
      if (node->dominates(place))
        std::ranges::copy_if(node->outputs(), std::back_inserter(tensors), is_tensor);
    });
    return tensors;
  }

 private:
  static bool is_tensor(const Var* var) { return var->type->is(Type::Kind::tensor); }

  Var* tensor_before(const Node* place) {
    const std::vector<Var*> tensors = tensors_before(place);
    return tensors[dice_() % tensors.size()];
  }

  void build(Builder& builder) {
    Var* a = tensor_before(builder.anchor());
    Var* b = tensor_before(builder.anchor());
    const auto parameters = editor_.graph().body()->parameters();
    switch (dice_() % 8) {
      case 0:
        builder.call("aten::t", {a});
        break;
      case 1:
        builder.call("aten::copy_", {a, b});
        break;
      case 2:
        builder.node(NodeKind::set_attribute, {parameters[0], a}, std::string("kept"));
        break;
      case 3:
        builder.value(NodeKind::unpack_list,
                      {builder.value(NodeKind::make_list, {a, b}, Type::list(Type::tensor()))},
                      Type::tensor());
        break;
      case 4: {
        Node* branch = builder.value(NodeKind::branch, {parameters[1]}, Type::tensor())->node();
        branch->add_block()->add_result(a);
        branch->add_block()->add_result(b);
        break;
      }
      case 5:
        if (with_loops_) build_loop(builder, a, parameters[1]);
        break;
      default:
        builder.call("aten::neg", {a});
    }
  }

  static void build_loop(Builder& builder, Var* initial, Var* condition) {
    const Var* output =
        builder.value(NodeKind::loop, {builder.constant(3), condition, initial}, Type::tensor());
    Block* body = output->node()->add_block();
    body->add_parameter(Type::integer());
    body->add_result(condition);
    body->add_result(body->add_parameter(Type::tensor()));
  }

  Editor& editor_;
  std::mt19937 dice_;
  bool with_loops_;
};

// Without loops the two agree exactly. A loop may keep a location circling that no longer enters
// it.
TEST_F(Aliases, UpdatedInPlaceAnswerAsAFreshDatabaseDoes) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const bool with_loops = seed % 2 == 1;
    load("graph(%self : __torch__.M, %c : bool, %x): return (%x)");
    RandomEditor random(editor(), seed, with_loops);
    for (int step = 0; step < 80; ++step) {
      random.edit();
      ASSERT_NO_THROW(db().lint());
    }
    const AliasDb fresh(editor().graph());
    const auto agree = [&](bool updated, bool exact) {
      return updated == exact || (with_loops && updated);
    };
    const std::vector<Var*> tensors = random.tensors_before(editor().graph().body()->tail());
    for (const Var* a : tensors) {
      ASSERT_TRUE(agree(db().has_writers(a), fresh.has_writers(a)));
      ASSERT_TRUE(agree(db().escapes(a), fresh.escapes(a)));
      for (const Var* b : tensors) ASSERT_TRUE(agree(db().may_alias(a, b), fresh.may_alias(a, b)));
    }
  }
}

}  // namespace
}  // namespace relight
