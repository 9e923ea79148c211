// Dicts. One overload serves every type of key.

#include "runtime/operator/define.h"
#include "runtime/ops/script/families.h"
#include "runtime/support/error.h"
#include "runtime/value_text.h"

namespace relight {
namespace {

Value required(const Dict& dict, const Value& key) {
  const Value* found = dict.find(key);
  if (found == nullptr) fail("KeyError: {}", to_text(key));
  return *found;
}

Value found_or(const Dict& dict, const Value& key, const Value& fallback) {
  const Value* found = dict.find(key);
  return found != nullptr ? *found : fallback;
}

Value take(Dict& dict, const Value& key) {
  Value value = required(dict, key);
  dict.erase(key);
  return value;
}

void update(Dict& dict, const Dict& other) {
  if (&dict == &other) return;
  for (const auto& [key, value] : other.entries()) dict.set(key, value);
}

Value pair_of(const Dict::Entry& entry) { return Value::tuple({entry.first, entry.second}); }

/// A kernel that lists one part of every entry.
auto listing(Value (*part)(const Dict::Entry&)) {
  return [part](const Dict& dict) {
    std::vector<Value> items;
    items.reserve(dict.size());
    for (const Dict::Entry& entry : dict.entries()) items.push_back(part(entry));
    return Value::list(std::move(items));
  };
}

void define_making(Registry& registry) {
  constexpr auto copy = [](const Dict& dict) {
    auto result = make_ref<Dict>();
    update(*result, dict);
    return Value(result);
  };
  registry.add(
      opaque("aten::copy.Dict(Dict(tKey, tVal)(a) self) -> Dict(tKey, tVal)", copy, never_fails));
  registry.add(composite("aten::dict() -> Dict(str, Tensor)", "return {}"));
  registry.add(
      opaque("aten::dict.Dict(Dict(tKey, tVal)(a) self) -> Dict(tKey, tVal)", copy, never_fails));
  registry.add(opaque("aten::dict.pairs((tKey, tVal)[](*) inputs) -> Dict(tKey, tVal)",
                      [](const List& pairs) {
                        auto result = make_ref<Dict>();
                        for (const Value& pair : pairs.items) {
                          check(pair.as_tuple().size() == 2, "a dict is made of pairs");
                          result->set(pair.as_tuple()[0], pair.as_tuple()[1]);
                        }
                        return Value(result);
                      }));
}

void define_reading(Registry& registry) {
  registry.add(opaque(
      "aten::len.Dict(Dict(tKey, tVal) self) -> int",
      [](const Dict& dict) { return int64_t{std::ssize(dict)}; }, never_fails));
  registry.add(
      opaque("aten::__contains__.Dict(Dict(tKey, tVal) dict, tKey(*) key) -> bool",
             [](const Dict& dict, const Value& key) { return dict.find(key) != nullptr; }));
  registry.add(opaque("aten::__getitem__.Dict(Dict(tKey, tVal) self, tKey(*) key) -> tVal",
                      [](const Dict& dict, const Value& key) { return required(dict, key); }));
  registry.add(opaque("aten::get(Dict(tKey, tVal) self, tKey(*) key) -> tVal?",
                      [](const Dict& dict, const Value& key) { return found_or(dict, key, {}); }));
  registry.add(
      opaque("aten::get.default(Dict(tKey, tVal) self, tKey(*) key, tVal default_value) -> tVal",
             [](const Dict& dict, const Value& key, const Value& fallback) {
               return found_or(dict, key, fallback);
             }));
  registry.add(opaque("aten::keys(Dict(tKey, tVal) self) -> tKey[]",
                      listing([](const Dict::Entry& entry) { return entry.first; }), never_fails));
  registry.add(opaque("aten::values.Dict(Dict(tKey, tVal) self) -> tVal[]",
                      listing([](const Dict::Entry& entry) { return entry.second; }), never_fails));
  registry.add(opaque("aten::items(Dict(tKey, tVal) self) -> ((tKey, tVal)[])", listing(pair_of),
                      never_fails));
}

void define_writing(Registry& registry) {
  registry.add(
      opaque("aten::_set_item.Dict(Dict(tKey, tVal)(a!) l, tKey idx, tVal v) -> ()",
             [](Dict& dict, const Value& key, const Value& value) { dict.set(key, value); }));
  registry.add(
      opaque("aten::setdefault(Dict(tKey, tVal)(a!) self, tKey key, tVal default_value) -> tVal",
             [](Dict& dict, const Value& key, const Value& fallback) {
               Value value = found_or(dict, key, fallback);
               dict.set(key, value);
               return value;
             }));
  registry.add(opaque(
      "aten::update(Dict(tKey, tVal)(a!) self, Dict(tKey, tVal) to_add) -> ()",
      [](Dict& dict, const Dict& other) { update(dict, other); }, never_fails));
  registry.add(opaque("aten::pop.Dict(Dict(tKey, tVal)(a!) self, tKey key) -> tVal",
                      [](Dict& dict, const Value& key) { return take(dict, key); }));
  registry.add(opaque(
      "aten::pop.Dict_default(Dict(tKey, tVal)(a!) self, tKey key, tVal default_value) -> tVal",
      [](Dict& dict, const Value& key, const Value& fallback) {
        return dict.find(key) != nullptr ? take(dict, key) : fallback;
      }));
  // TorchScript takes the oldest entry, where Python takes the newest.
  registry.add(opaque("aten::popitem(Dict(tKey, tVal)(a!) self) -> ((tKey, tVal))", [](Dict& dict) {
    check(dict.size() != 0, "popitem(): dictionary is empty");
    return pair_of(dict.take_oldest());
  }));
  registry.add(opaque("aten::Delete.Dict(Dict(tKey, tVal)(a!) self, tKey key) -> ()",
                      [](Dict& dict, const Value& key) { take(dict, key); }));
  registry.add(opaque("relight::discard(Dict(tKey, tVal)(a!) self, tKey key) -> ()",
                      [](Dict& dict, const Value& key) {
                        if (dict.find(key) != nullptr) dict.erase(key);
                      }));
  registry.add(opaque(
      "aten::clear.Dict(Dict(tKey, tVal)(a!) self) -> ()", [](Dict& dict) { dict.clear(); },
      never_fails));
}

}  // namespace

void define_dicts(Registry& registry) {
  define_making(registry);
  define_reading(registry);
  define_writing(registry);
}

}  // namespace relight
