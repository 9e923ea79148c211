#include "compiler/ir/speculation.h"

#include <algorithm>

#include <fmt/core.h>

#include "runtime/containers.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

const Value* item_of(const Value& container, const Value& key) {
  if (container.is(Value::Tag::dict)) return container.as_dict().find(key);
  const bool is_list = container.is(Value::Tag::list);
  if (!key.is(Value::Tag::integer) || (!is_list && !container.is(Value::Tag::tuple)))
    return nullptr;
  const std::vector<Value>& items = is_list ? container.as_list().items : container.as_tuple();
  const int64_t index = key.as_int() < 0 ? key.as_int() + std::ssize(items) : key.as_int();
  return 0 <= index && index < std::ssize(items) ? &items[index] : nullptr;
}

}  // namespace

std::optional<int64_t> ArgumentProbe::read(std::span<const Value> arguments) const {
  const Value* value = &arguments[parameter];
  for (const Value& key : path) {
    value = item_of(*value, key);
    if (value == nullptr) return std::nullopt;
  }
  if (part == Part::integer)
    return value->is(Value::Tag::integer) ? std::optional(value->as_int()) : std::nullopt;
  if (!value->is_tensor() || dim >= value->as_tensor().rank()) return std::nullopt;
  const Layout& layout = value->as_tensor().layout();
  return part == Part::size ? layout.sizes[dim] : layout.strides[dim];
}

std::string ArgumentProbe::str(std::string_view parameter_name) const {
  std::string text(parameter_name);
  for (const Value& key : path) text += "[" + to_literal(key) + "]";
  if (part == Part::integer) return text;
  return fmt::format("{}.{}({})", text, part == Part::size ? "size" : "stride", dim);
}

bool Speculation::is_about_arguments(const Condition& condition) const {
  return std::ranges::all_of(symbols_in(condition), [&](const Symbol* symbol) {
    const auto origin = origins.find(symbol);
    return origin != origins.end() && origin->second.probe.has_value();
  });
}

bool Speculation::may_assume(const Condition& condition) const {
  const std::vector<const Symbol*> symbols = symbols_in(condition);
  std::vector<int64_t> least(symbols.empty() ? 0 : symbols.back()->index + 1);
  std::vector<int64_t> greatest = least;
  for (const Symbol* symbol : symbols) {
    const auto origin = origins.find(symbol);
    // IR text declares symbols that no profile stands behind.
    if (origin == origins.end()) return true;
    if (caution.erratic_sites.contains(origin->second.site)) return false;
    least[symbol->index] = origin->second.seen.min;
    greatest[symbol->index] = origin->second.seen.max;
  }
  if (caution.splits_calls && is_about_arguments(condition)) return true;
  const Caution::Scrutiny needed =
      symbols.size() == 1 ? Caution::Scrutiny::single_symbols : Caution::Scrutiny::all_conditions;
  if (caution.scrutiny < needed) return true;
  // Shape functions treat a size of 1 apart from both 0 and 2.
  std::vector<int64_t> nearest_to_one = least;
  for (const Symbol* symbol : symbols)
    nearest_to_one[symbol->index] =
        std::clamp<int64_t>(1, least[symbol->index], greatest[symbol->index]);
  return condition.holds(least.data()) && condition.holds(greatest.data()) &&
         (symbols.size() > 1 || condition.holds(nearest_to_one.data()));
}

std::vector<const Symbol*> symbols_in(const Condition& condition) {
  std::vector<const Symbol*> symbols;
  condition.left.collect_symbols(symbols);
  condition.right.collect_symbols(symbols);
  std::ranges::sort(symbols, {}, &Symbol::index);
  symbols.erase(std::unique(symbols.begin(), symbols.end()), symbols.end());
  return symbols;
}

}  // namespace relight
