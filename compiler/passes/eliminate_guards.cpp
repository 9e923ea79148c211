#include "compiler/passes/eliminate_guards.h"

#include <string>
#include <unordered_map>

#include "compiler/analysis/facts.h"
#include "compiler/passes/assertions.h"
#include "compiler/passes/dominators.h"

namespace relight {
namespace {

bool is_watched(const Node* guard, const Var* constant, const std::string& attribute) {
  const auto& attributes = guard->check<Unchanged>()->attributes;
  for (size_t index = 0; index < attributes.size(); ++index) {
    if (guard->input(index)->constant()->is_same(*constant->constant()) &&
        attributes[index] == attribute) {
      return true;
    }
  }
  return false;
}

class GuardEliminator {
 public:
  explicit GuardEliminator(bool asserts) : asserts_(asserts) {}

  void operator()(Editor& editor, Node* node) {
    if (!node->is(NodeKind::guard) || is_assertion(node)) return;
    if (const auto* matches = node->check<Matches>()) {
      if (matches->binds.empty() && same_fact(node->input()->fact(), node->output()->fact())) {
        editor.replace(node->output(), node->input());
        retire(editor, node);
      }
    } else if (const auto* equals = node->check<Equals>()) {
      if (is_known(node, equals->value)) retire(editor, node);
    } else if (const auto* condition = node->check<Condition>()) {
      if (conditions_[condition->str()].find_or_add(node) != nullptr) retire(editor, node);
    } else if (node->check<Unreached>() != nullptr) {
      if (dead_ends_.find_or_add(node) != nullptr) retire(editor, node);
    } else {
      merge_constancy(editor, node);
    }
  }

 private:
  void retire(Editor& editor, Node* guard) const {
    if (asserts_) {
      guard->site = assertion_site;
    } else {
      editor.erase(guard);
    }
  }

  bool is_known(Node* guard, const Value& expected) {
    if (const Value* constant = guard->input()->constant()) return constant->is_same(expected);
    const Node* earlier = equalities_[guard->input()].find_or_add(guard);
    return earlier != nullptr && earlier->input() == guard->input() &&
           earlier->check<Equals>()->value.is_same(expected);
  }

  void merge_constancy(Editor& editor, Node* guard) {
    Node* earlier = constancies_.find_or_add(guard);
    if (earlier == nullptr || editor.aliases().is_outside_written_between(earlier, guard)) return;
    for (size_t index = 0; const std::string& attribute : guard->check<Unchanged>()->attributes) {
      Var* constant = guard->input(index++);
      if (is_watched(earlier, constant, attribute)) continue;
      std::get<Unchanged>(std::get<Check>(earlier->attribute)).attributes.push_back(attribute);
      editor.add_input(earlier, constant);
    }
    retire(editor, guard);
  }

  bool asserts_;
  std::unordered_map<std::string, Dominators> conditions_;
  std::unordered_map<const Var*, Dominators> equalities_;
  Dominators dead_ends_;
  Dominators constancies_;
};

}  // namespace

Rule eliminate_guards() { return GuardEliminator(false); }

Rule assert_implied_guards() { return GuardEliminator(true); }

}  // namespace relight
