#include "runtime/operator/binding.h"

namespace relight::binding {
namespace {

int64_t constant_of(const SymInt& integer) {
  if (!integer.is_constant()) throw NotInferable{};
  return integer.hint();
}

}  // namespace

Sizes read(const Value& value, As<Sizes>) {
  Sizes sizes;
  for (const Value& item : value.as_list().items) sizes.push_back(item.as_int());
  return sizes;
}

Value read(const Fact& fact, As<Value>) {
  if (const auto* value = std::get_if<Value>(&fact)) return *value;
  if (const auto* integer = std::get_if<SymInt>(&fact)) return constant_of(*integer);
  if (const auto* integers = std::get_if<SymSizes>(&fact)) {
    std::vector<Value> items;
    for (const SymInt& integer : *integers) items.emplace_back(constant_of(integer));
    return Value::list(std::move(items));
  }
  if (is_none(fact)) return {};
  throw NotInferable{};
}

SymInt read(const Fact& fact, As<SymInt>) {
  if (const auto* integer = std::get_if<SymInt>(&fact)) return *integer;
  return read(fact, As<int64_t>{});
}

SymSizes read(const Fact& fact, As<SymSizes>) {
  if (const auto* integers = std::get_if<SymSizes>(&fact)) return *integers;
  const Sizes sizes = read(fact, As<Sizes>{});
  return {sizes.begin(), sizes.end()};
}

SymLayout read(const Fact& fact, As<SymLayout>) {
  if (const auto* layout = std::get_if<SymLayout>(&fact)) return *layout;
  throw NotInferable{};
}

std::vector<SymLayout> read(const Fact& fact, As<std::vector<SymLayout>>) {
  if (const auto* layouts = std::get_if<std::vector<SymLayout>>(&fact)) return *layouts;
  throw NotInferable{};
}

bool is_none(const Fact& fact) {
  if (const auto* unknown = std::get_if<Unknown>(&fact)) return unknown->type->is(Type::Kind::none);
  const auto* value = std::get_if<Value>(&fact);
  return value != nullptr && value->is_none();
}

Value to_value(const Sizes& sizes) { return Value::list({sizes.begin(), sizes.end()}); }

}  // namespace relight::binding
