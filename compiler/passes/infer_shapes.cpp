#include "compiler/passes/infer_shapes.h"

#include <algorithm>

#include "compiler/analysis/devices.h"
#include "compiler/analysis/effects.h"
#include "compiler/analysis/facts.h"
#include "compiler/ir/speculation.h"
#include "compiler/passes/constants.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

/// Repeated squaring would otherwise make polynomials grow without bound.
constexpr size_t most_symbols_in_an_integer = 16;

bool is_tensor_parameter(const Parameter& parameter) {
  return parameter.type->is(Type::Kind::tensor);
}

/// Spares most hopeless calls the cost of an exception.
bool knows_its_tensors(const Node* call) {
  const std::vector<Parameter>& parameters = call->op()->schema.arguments;
  for (size_t index = 0; index < parameters.size(); ++index) {
    if (is_tensor_parameter(parameters[index]) && call->input(index)->layout() == nullptr)
      return false;
  }
  return true;
}

/// How a comparison of integers turns out is for the profile of its branch to tell, not for a hint.
bool may_assume(const Node* call, std::span<const Condition> conditions) {
  const Schema& schema = call->op()->schema;
  const bool is_comparison = call->output()->type->is(Type::Kind::boolean) &&
                             std::ranges::none_of(schema.arguments, is_tensor_parameter);
  return !call->is_blamed && !is_comparison &&
         std::ranges::all_of(conditions, [&](const Condition& condition) {
           return call->graph().speculation().may_assume(condition);
         });
}

/// Slicing, padding or joining a tensor over and over can double the expressions of its layout each
/// time. Without such a fact, the profile's guard gives the tensor new symbols.
bool is_unwieldy(const Fact& fact) {
  constexpr size_t most_repeats_in_a_size = 32;
  constexpr size_t most_mentions_in_strides = 512;
  const auto* layout = std::get_if<SymLayout>(&fact);
  if (layout == nullptr) return false;

  std::vector<const Symbol*> mentions;
  layout->offset.collect_symbols(mentions);
  for (const SymInt& stride : layout->strides) stride.collect_symbols(mentions);
  return mentions.size() > most_mentions_in_strides ||
         std::ranges::any_of(layout->sizes, [&](const SymInt& size) {
           mentions.clear();
           size.collect_symbols(mentions);
           std::ranges::sort(mentions);
           return std::ranges::unique(mentions).size() > most_repeats_in_a_size;
         });
}

/// Whether a variable can be made from the fact alone.
bool is_answer(const Fact& fact) {
  if (const auto* integer = std::get_if<SymInt>(&fact)) {
    std::vector<const Symbol*> symbols;
    integer->collect_symbols(symbols);
    return symbols.size() <= most_symbols_in_an_integer;
  }
  return std::holds_alternative<Value>(fact) || std::holds_alternative<SymSizes>(fact);
}

/// A tensor that is not computable gets no fact, which keeps it from every rewrite and kernel.
bool is_computable_layout(const Fact& fact) {
  const auto* layout = std::get_if<SymLayout>(&fact);
  return layout != nullptr && is_computable(layout->dtype);
}

bool is_inspected_under_any_name(const Var* tensor) {
  return std::ranges::any_of(tensor->uses(), [](const Use& use) {
    const bool passes_on = use.node->is(NodeKind::profile) ||
                           use.node->check<Matches>() != nullptr || use.node->has_form(Form::view);
    return is_inspected(use.node, use.index) ||
           (passes_on && is_inspected_under_any_name(use.node->output()));
  });
}

/// A fact has one formula for its strides, while the operator treats sizes of 0 and 1 apart. No
/// element depends on the difference, but a program that asks for the strides would see it.
bool may_show_other_strides(const Node* call, const Fact& fact) {
  const auto* layout = std::get_if<SymLayout>(&fact);
  const auto may_be_degenerate = [](const SymInt& size) {
    return !size.is_constant() && size.bounds().min < 2;
  };
  return layout != nullptr && !call->has_form(Form::view) &&
         std::ranges::any_of(layout->sizes, may_be_degenerate) &&
         std::ranges::any_of(call->outputs(), is_inspected_under_any_name);
}

Var* materialize_answer(Builder& builder, const Fact& fact, const TypePtr& type) {
  if (const auto* integer = std::get_if<SymInt>(&fact)) return materialize(builder, *integer);
  if (const auto* value = std::get_if<Value>(&fact)) return materialize(builder, *value, type);
  std::vector<Var*> items;
  for (const SymInt& size : std::get<SymSizes>(fact)) items.push_back(materialize(builder, size));
  return builder.value(NodeKind::make_list, items, type);
}

void infer_call(Editor& editor, Node* call) {
  const AliasDb& aliases = editor.aliases();
  if (!call->op()->infer || call->outputs().empty() || call->output()->has_fact()) return;
  const auto may_be_reshaped = [&](const Var* output) { return aliases.may_be_reshaped(output); };
  if (!knows_its_tensors(call) || std::ranges::any_of(call->outputs(), may_be_reshaped)) return;

  const Assumptions assumptions(*editor.graph().symbols());
  std::vector<Fact> facts;
  try {
    facts = call->op()->infer(argument_facts(call, aliases));
  } catch (const NotInferable&) {
    return;
  } catch (const Error&) {
    return;
  }
  const bool is_answered = facts.size() == 1 && is_answer(facts.front()) && !has_own_effect(call);
  if (!is_answered && !std::ranges::all_of(facts, is_computable_layout)) return;
  if (may_show_other_strides(call, facts.front()) || std::ranges::any_of(facts, is_unwieldy))
    return;
  if (!assumptions.conditions().empty() && !may_assume(call, assumptions.conditions())) return;
  const std::optional<bool> on_host = is_answered ? false : runs_on_host(call);
  if (!on_host) return;

  editor.insert(call, [&](Builder& builder) {
    for (const Condition& condition : assumptions.conditions()) {
      builder.node(NodeKind::guard, {}, Check(condition));
    }
  });
  if (is_answered) {
    editor.rebuild(call, [&](Builder& builder) {
      return materialize_answer(builder, facts.front(), call->output()->type);
    });
    return;
  }
  for (size_t index = 0; index < facts.size(); ++index) {
    std::get<SymLayout>(facts[index]).is_on_host = *on_host;
    editor.set_fact(call->output(index), std::move(facts[index]));
  }
}

void join_results(Editor& editor, Node* branch) {
  for (size_t index = 0; index < branch->outputs().size(); ++index) {
    Var* output = branch->output(index);
    const Var* a = branch->block(0)->results()[index];
    const Var* b = branch->block(1)->results()[index];
    if (a->node()->is(NodeKind::uninitialized)) a = b;
    if (b->node()->is(NodeKind::uninitialized)) b = a;
    if (output->has_fact() || !a->has_fact() || !same_fact(a->fact(), b->fact())) continue;
    // An optional tensor gets no layout, as whoever reads one expects a tensor.
    if (*output->type != *a->type || editor.aliases().may_be_reshaped(output)) continue;
    if (Fact fact = local_fact(a); editor.is_in_scope(fact, branch)) {
      editor.set_fact(output, std::move(fact));
    }
  }
}

}  // namespace

void infer_shapes(Editor& editor, Node* node) {
  if (node->is(NodeKind::call)) return infer_call(editor, node);
  if (Node* owner = node->owner();
      node->is(NodeKind::results) && owner != nullptr && owner->is(NodeKind::branch)) {
    join_results(editor, owner);
  }
}

void fold_queries(Editor& editor, Node* node) {
  if (node->has_form(Form::query)) infer_call(editor, node);
}

}  // namespace relight
