#include "compiler/analysis/facts.h"

#include <algorithm>

#include "compiler/analysis/alias_db.h"
#include "runtime/containers.h"
#include "runtime/nested_values.h"

namespace relight {
namespace {

std::optional<SymInt> as_integer(const Fact& fact) {
  if (const auto* integer = std::get_if<SymInt>(&fact)) return *integer;
  const auto* value = std::get_if<Value>(&fact);
  if (value != nullptr && value->is(Value::Tag::integer)) return value->as_int();
  return std::nullopt;
}

}  // namespace

bool is_literal(const Value& value) {
  const Descent descent;
  switch (value.tag()) {
    case Value::Tag::tensor:
    case Value::Tag::dict:
    case Value::Tag::object:
      return false;
    case Value::Tag::tuple:
      return std::ranges::all_of(value.as_tuple(), is_literal);
    case Value::Tag::list:
      return !value.as_list().constancy().has_begun() &&
             std::ranges::all_of(value.as_list().items, is_literal);
    default:
      return true;
  }
}

bool is_tensor_or_none(const Type& type) {
  static const TypePtr optional_tensor = Type::optional(Type::tensor());
  return type.is(Type::Kind::tensor) || type == *optional_tensor;
}

std::optional<std::span<Var* const>> known_items(const Var* list, const Node* user,
                                                 const AliasDb& aliases) {
  const Node* maker = list->node();
  if (!maker->is(NodeKind::make_list) ||
      aliases.is_written_between(list, maker, user, AliasDb::Depth::itself)) {
    return std::nullopt;
  }
  return maker->inputs();
}

Fact local_fact(const Var* var) {
  if (const SymLayout* layout = var->layout()) {
    return SymLayout{layout->dtype, layout->sizes, layout->strides, 0, layout->is_on_host};
  }
  if (const Value* value = var->constant()) {
    return is_literal(*value) ? Fact(*value) : Unknown{var->type};
  }
  return var->has_fact() ? var->fact() : Unknown{var->type};
}

std::vector<Fact> local_facts(const Node* call) {
  std::vector<Fact> facts;
  std::ranges::transform(call->inputs(), std::back_inserter(facts), local_fact);
  return facts;
}

Fact list_fact(const Var* list, std::span<Var* const> items) {
  std::vector<Value> values;
  SymSizes integers;
  std::vector<SymLayout> layouts;
  for (const Var* item : items) {
    const Fact fact = local_fact(item);
    if (const auto* value = std::get_if<Value>(&fact)) values.push_back(*value);
    if (const std::optional<SymInt> integer = as_integer(fact)) integers.push_back(*integer);
    if (const auto* layout = std::get_if<SymLayout>(&fact)) layouts.push_back(*layout);
  }
  if (values.size() == items.size()) return Value::list(std::move(values));
  if (integers.size() == items.size()) return integers;
  if (layouts.size() == items.size()) return layouts;
  return Unknown{list->type};
}

std::vector<Fact> argument_facts(const Node* call, const AliasDb& aliases) {
  std::vector<Fact> facts;
  for (const Var* input : call->inputs()) {
    const auto items = known_items(input, call, aliases);
    facts.push_back(items ? list_fact(input, *items) : local_fact(input));
  }
  return facts;
}

bool runs_to_its_limit(const Node* loop) {
  const auto is_true = [](const Var* var) {
    return var->constant() != nullptr && var->constant()->is_same(true);
  };
  return is_true(loop->input(1)) && is_true(loop->block()->results().front());
}

bool same_fact(const Fact& a, const Fact& b) {
  const auto* a_layout = std::get_if<SymLayout>(&a);
  const auto* b_layout = std::get_if<SymLayout>(&b);
  if (a_layout != nullptr && b_layout != nullptr)
    return same_shape_and_strides(*a_layout, *b_layout) &&
           a_layout->is_on_host == b_layout->is_on_host;
  const std::optional<SymInt> a_integer = as_integer(a);
  const std::optional<SymInt> b_integer = as_integer(b);
  return a_integer && b_integer && identical(*a_integer, *b_integer);
}

bool same_operand(const Var* a, const Var* b) {
  return a == b || (a->constant() != nullptr && b->constant() != nullptr &&
                    same_constant(*a->constant(), *b->constant()));
}

bool same_constant(const Value& a, const Value& b) {
  if (a.is_same(b)) return true;
  if (a.tag() != b.tag() || !is_literal(a) || !is_literal(b)) return false;
  switch (a.tag()) {
    case Value::Tag::string:
      return a.as_string() == b.as_string();
    case Value::Tag::tuple:
      return std::ranges::equal(a.as_tuple(), b.as_tuple(), same_constant);
    case Value::Tag::list:
      return std::ranges::equal(a.as_list().items, b.as_list().items, same_constant);
    default:
      return false;
  }
}

void collect_symbols(const Fact& fact, std::vector<const Symbol*>& symbols) {
  if (const auto* integer = std::get_if<SymInt>(&fact)) integer->collect_symbols(symbols);
  if (const auto* layout = std::get_if<SymLayout>(&fact)) {
    for (const SymInt& size : layout->sizes) size.collect_symbols(symbols);
    for (const SymInt& stride : layout->strides) stride.collect_symbols(symbols);
    layout->offset.collect_symbols(symbols);
  }
}

}  // namespace relight
