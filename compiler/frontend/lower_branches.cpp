// Conditions, branches, and how the variables and the departures of two arms meet again.

#include "compiler/frontend/lowering.h"
#include "compiler/frontend/typing.h"

namespace relight::frontend {
namespace {

using Kind = Expression::Kind;

/// The value after a branch that is `a` in its first arm and `b` in its second. Either is null
/// where it will not be read.
Var* join(const Arm& yes, Var* a, const Arm& no, Var* b) {
  if (a == b) return a;
  if (b == nullptr && a->node()->parent() != yes.block) return a;
  if (a == nullptr && b->node()->parent() != no.block) return b;
  const TypePtr type = a == nullptr ? b->type : b == nullptr ? a->type : unify(a->type, b->type);
  const auto give = [&](Block* block, Var* value) {
    block->add_result(value != nullptr ? value
                                       : Builder(block).value(NodeKind::uninitialized, {}, type));
  };
  give(yes.block, a);
  give(no.block, b);
  return yes.block->owner()->add_output(type);
}

Test negated(Test test, Var* value) {
  test.value = value;
  if (test.settled) test.settled = !*test.settled;
  std::swap(test.if_true, test.if_false);
  return test;
}

/// What holds where both hold. `later` was found under `earlier`, and so is the narrower.
Refinements both(Refinements earlier, Refinements later) {
  later.merge(earlier);
  return later;
}

Refinements either(const Refinements& a, const Refinements& b) {
  Refinements common;
  for (const auto& [name, type] : a) {
    if (b.contains(name)) common[name] = unify(type, b.at(name));
  }
  return common;
}

}  // namespace

Test Lowering::test(const Expression& expression) {
  const At at(*this, expression.offset);
  if (expression.is(Kind::logical)) return logical_test(expression);
  if (expression.is(Kind::unary) && expression.text == "not") {
    const Test inner = test(expression[0]);
    return negated(inner, inner.settled ? emit_.truth(!*inner.settled)
                                        : emit_.call("aten::__not__", {inner.value}));
  }
  if (expression.is(Kind::binary) && expression.text == "is") {
    Var* left = value(expression[0]);
    Var* right = value(expression[1]);
    if (right->type->is(Type::Kind::none)) return instance_test(expression[0], left, right->type);
    if (left->type->is(Type::Kind::none)) return instance_test(expression[1], right, left->type);
    return {emit_.call("aten::__is__", {left, right})};
  }
  if (const std::string path = called_path(expression);
      path == "isinstance" || path == "torch.jit.isinstance") {
    return isinstance(std::span(expression.operands).subspan(1));
  }
  Var* truth = truth_of(value(expression));
  // A variable may be constant only on entry to the loop whose condition this is.
  if (truth->constant() == nullptr || expression.is(Kind::name)) return {truth};
  return {truth, truth->constant()->as_bool()};
}

Test Lowering::logical_test(const Expression& expression) {
  // `a or b` is worked out as the mirror image of `a and b`.
  const bool is_and = expression.text == "and";
  const auto oriented = [&](const Test& test) { return is_and ? test : negated(test, test.value); };
  const Test left = oriented(test(expression[0]));
  if (left.settled == false) return oriented(left);
  if (left.settled == true) return test(expression[1]);
  Test right;
  const Computation rest = [&] {
    right = oriented(test(expression[1]));
    return right.value;
  };
  const Computation decided = [&] { return emit_.truth(!is_and); };
  Test whole;
  whole.value = is_and ? choose(left, rest, decided) : choose(oriented(left), decided, rest);
  if (right.settled == false) whole.settled = false;
  whole.if_true = both(left.if_true, right.if_true);
  whole.if_false = either(left.if_false, both(left.if_true, right.if_false));
  return oriented(whole);
}

Test Lowering::instance_test(const Expression& subject, Var* value, const TypePtr& tested) {
  const auto [accepted, rejected] = partition(value->type, tested);
  if (!accepted || !rejected) return {emit_.truth(!rejected), !rejected};
  Test result{emit_.builder.value(NodeKind::is_instance, {value}, Type::boolean(), tested)};
  if (subject.is(Kind::name) && find(subject.text) != nullptr) {
    result.if_true[subject.text] = accepted;
    result.if_false[subject.text] = rejected;
  }
  return result;
}

Var* Lowering::truth_of(Var* value) {
  switch (value->type->kind()) {
    case Type::Kind::boolean:
      return value;
    case Type::Kind::integer:
    case Type::Kind::floating:
    case Type::Kind::number:
    case Type::Kind::tensor:
      return emit_.call("aten::Bool", {value});
    case Type::Kind::string:
    case Type::Kind::list:
    case Type::Kind::dict:
      return truth_of(emit_.call("aten::len", {value}));
    case Type::Kind::object:
      return emit_.cast(call_method("__bool__", {value}), Type::boolean());
    default:
      emit_.fail("a value of type {} cannot be a condition", value->type->str());
  }
}

Var* Lowering::choose(const Test& test, const Computation& if_true, const Computation& if_false) {
  if (test.settled) return *test.settled ? if_true() : if_false();
  std::pair<Arm, Arm> arms = open_branch(test.value);
  const auto compute = [&](Arm& arm, const Refinements& known, const Computation& computation) {
    within(arm, [&] {
      refine(known);
      arm.value = computation();
    });
  };
  compute(arms.first, test.if_true, if_true);
  compute(arms.second, test.if_false, if_false);
  return close_branch(arms.first, arms.second);
}

bool Lowering::branch(const Statement& statement, Statements rest) {
  const Test condition = test(statement[0]);
  if (condition.settled) {
    statements(*condition.settled ? statement.body : statement.otherwise);
    return false;
  }
  auto [yes, no] = open_branch(condition.value);
  within(yes, [&] {
    refine(condition.if_true);
    statements(statement.body);
  });
  within(no, [&] {
    refine(condition.if_false);
    statements(statement.otherwise);
  });
  // Where one arm always leaves, what follows belongs in the other, and no flag is needed. A long
  // row of such exits does use flags, as it would nest too deeply.
  constexpr int deepest_moved = 32;
  const Arm& leaving = yes.flow.goes_on ? no : yes;
  const bool moves_rest =
      !leaving.flow.goes_on && leaving.flow.departure && emit_.depth < deepest_moved;
  if (moves_rest) within(yes.flow.goes_on ? yes : no, [&] { statements(rest); });
  close_branch(yes, no);
  return moves_rest;
}

std::pair<Arm, Arm> Lowering::open_branch(Var* condition) {
  Node* node = emit_.builder.node(NodeKind::branch, {condition});
  return {Arm{node->add_block()}, Arm{node->add_block()}};
}

Var* Lowering::close_branch(Arm& yes, Arm& no) {
  merge_scopes(yes, no);
  merge_flows(yes, no);
  if (!flow_.goes_on && !flow_.departure) throw Unreachable();
  return join(yes, yes.value, no, no.value);
}

void Lowering::merge_scopes(Arm& yes, Arm& no) {
  if (!yes.flow.goes_on) yes.scope.clear();
  if (!no.flow.goes_on) no.scope.clear();
  // A name stays a mere refinement only if neither arm assigns it.
  std::map<std::string_view, bool> is_assigned;
  for (const Arm* arm : {&yes, &no}) {
    for (const auto& [name, binding] : arm->scope) is_assigned[name] |= !binding.is_refinement;
  }
  for (const auto& [name, assigned] : is_assigned) {
    if (!assigned && yes.flow.goes_on && no.flow.goes_on) continue;
    const auto meaning_in = [&](const Arm& arm) -> Meaning {
      if (!arm.flow.goes_on) return static_cast<Var*>(nullptr);
      const Binding* binding = arm.scope.contains(name) ? &arm.scope.at(name) : find(name);
      return binding == nullptr ? Meaning() : binding->meaning;
    };
    const Meaning a = meaning_in(yes);
    const Meaning b = meaning_in(no);
    Meaning merged;
    if (std::holds_alternative<Var*>(a) && std::holds_alternative<Var*>(b)) {
      merged = join(yes, std::get<Var*>(a), no, std::get<Var*>(b));
    } else if (a == b || !yes.flow.goes_on || !no.flow.goes_on) {
      merged = yes.flow.goes_on ? a : b;
    }
    const auto earlier = scopes_.back().find(name);
    const bool was_assigned = earlier != scopes_.back().end() && !earlier->second.is_refinement;
    bind(name, std::move(merged));
    scopes_.back()[name].is_refinement = !assigned && !was_assigned;
  }
}

void Lowering::merge_flows(Arm& yes, Arm& no) {
  flow_ = {.goes_on = yes.flow.goes_on || no.flow.goes_on};
  if (!yes.flow.departure && !no.flow.departure) return;
  if (flow_.goes_on) {
    const auto has_left = [&](const Flow& flow) {
      if (flow.goes_on) return flow.departure ? flow.has_left : emit_.truth(false);
      return flow.departure ? emit_.truth(true) : nullptr;
    };
    flow_.has_left = join(yes, has_left(yes.flow), no, has_left(no.flow));
  }
  Departure a = yes.flow.departure.value_or(Departure());
  Departure b = no.flow.departure.value_or(Departure());
  Departure& merged = flow_.departure.emplace();
  merged.result = join(yes, a.result, no, b.result);
  merged.returns = join(yes, a.returns, no, b.returns);
  merged.repeats = join(yes, a.repeats, no, b.repeats);
  const size_t count = std::max(a.carried.size(), b.carried.size());
  a.carried.resize(count);
  b.carried.resize(count);
  for (size_t i = 0; i < count; ++i)
    merged.carried.push_back(join(yes, a.carried[i], no, b.carried[i]));
}

void Lowering::unless_left(const Action& action) {
  if (!flow_.goes_on) return;
  if (!flow_.departure) return action();
  auto [left, going_on] = open_branch(flow_.has_left);
  within(left, [this, departure = *flow_.departure] { leave(departure); });
  within(going_on, action);
  close_branch(left, going_on);
}

void Lowering::leave_function(Var* result) {
  if (targets_.loop == nullptr) return leave({result});
  leave({.result = result, .returns = emit_.truth(true), .repeats = emit_.truth(false)});
}

}  // namespace relight::frontend
