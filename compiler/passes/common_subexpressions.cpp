#include "compiler/passes/common_subexpressions.h"

#include <algorithm>
#include <unordered_map>

#include <boost/container_hash/hash.hpp>

#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"
#include "compiler/passes/dominators.h"
#include "compiler/passes/tape_operators.h"
#include "runtime/containers.h"

namespace relight {
namespace {

bool is_candidate(const Node* node) {
  // A concatenation's list is its own on purpose.
  if (node->is(NodeKind::make_list)) {
    return std::ranges::none_of(node->output()->uses(),
                                [](Use use) { return use.node->has_form(Form::concatenation); });
  }
  return node->is(NodeKind::evaluate) || node->is(NodeKind::get_attribute) ||
         (node->is(NodeKind::call) && !has_own_effect(node) && !uses_tape(node));
}

size_t hash_constant(const Value& value) {
  if (value.is_number()) return boost::hash_value(value.to_double());
  if (value.is_tensor()) return boost::hash_value(value.as_tensor().bytes());
  if (value.is(Value::Tag::object)) return boost::hash_value(&value.as_object());
  size_t seed = 0;
  if (value.is(Value::Tag::list) && is_literal(value)) {
    for (const Value& item : value.as_list().items) boost::hash_combine(seed, hash_constant(item));
  }
  return seed;
}

/// What tells nodes of one kind and with the same operands apart.
std::string detail(const Node* node) {
  if (node->is(NodeKind::evaluate)) return std::get<SymInt>(node->output()->fact()).str();
  return node->is(NodeKind::get_attribute) ? node->get<std::string>() : "";
}

size_t hash_node(const Node* node) {
  size_t seed = boost::hash_value(detail(node));
  boost::hash_combine(seed, node->op());
  for (const Var* input : node->inputs()) {
    boost::hash_combine(
        seed, input->constant() != nullptr ? hash_constant(*input->constant()) : input->id());
  }
  return seed;
}

bool are_equal(const Node* a, const Node* b) {
  return a->kind() == b->kind() && a->op() == b->op() && detail(a) == detail(b) &&
         std::ranges::equal(a->inputs(), b->inputs(), same_operand);
}

/// Whether the node only fetches the value from a container or an attribute.
bool is_fetched(const Var* output) {
  const Operator* op = output->node()->op();
  if (op == nullptr) return true;
  return alternatives(op->schema.results[output->index()].type).front()->is(Type::Kind::variable);
}

bool may_share(const Var* first, const Var* second, const AliasDb& aliases) {
  if ((second->has_fact() && !first->has_fact()) || aliases.may_be_reshaped(second)) return false;
  // The alias database does not follow strings, and `is` tells equal ones apart.
  if (second->type->is(Type::Kind::string) && !is_fetched(second)) return false;
  // What is kept from a loop must be a new value in each iteration.
  const bool in_one_block = first->node()->parent() == second->node()->parent();
  if (second->node()->has_form(Form::view)) {
    // Whoever keeps two views can reshape one of them in place.
    return aliases.is_only_read(second) || (in_one_block && aliases.is_only_read(first));
  }
  // What the alias database cannot place may still be new each time, as a result of `tolist` is.
  if (!aliases.is_allocated(second)) return !aliases.refers_to_memory(second) || is_fetched(second);
  return aliases.may_stand_for(first, second) && (in_one_block || !aliases.escapes(second));
}

class SubexpressionEliminator {
 public:
  void operator()(Editor& editor, Node* node) {
    if (!is_candidate(node)) return;
    const Node* earlier = seen_[hash_node(node)].find_or_add(node);
    if (earlier == nullptr || !are_equal(earlier, node)) return;

    const AliasDb& aliases = editor.aliases();
    const auto is_written = [&](const Var* input) {
      return aliases.is_written_between(input, earlier, node);
    };
    const auto share = [&](const Var* a, const Var* b) { return may_share(a, b, aliases); };
    // A view reads its lists, but no element of its tensor.
    const std::span<Var* const> read = node->inputs().subspan(node->has_form(Form::view) ? 1 : 0);
    if (std::ranges::none_of(read, is_written) &&
        std::ranges::equal(earlier->outputs(), node->outputs(), share) &&
        std::ranges::none_of(node->inputs(),
                             [&](Var* in) { return aliases.may_be_reshaped(in); })) {
      editor.replace(node, earlier->outputs());
    }
  }

 private:
  std::unordered_map<size_t, Dominators> seen_;
};

}  // namespace

Rule eliminate_common_subexpressions() { return SubexpressionEliminator(); }

Rule eliminate_repeated_fetches() {
  return [eliminate = SubexpressionEliminator()](Editor& editor, Node* node) mutable {
    if (node->outputs().size() == 1 && is_fetched(node->output())) eliminate(editor, node);
  };
}

}  // namespace relight
