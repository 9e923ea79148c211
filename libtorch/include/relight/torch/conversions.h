#pragma once

// Between an `IValue` and what relight's methods take and give.

#include <relight/torch/containers.h>

namespace relight::libtorch {

/// One level of a recursion over a value, which may hold itself.
inline int deeper(int depth) {
  TORCH_CHECK(depth < 256, "a value contains itself, or is nested too deep");
  return depth + 1;
}

inline Value value_of(const c10::IValue& given, int depth = 0);

inline std::vector<Value> values_of(c10::ArrayRef<c10::IValue> items, int depth = 0) {
  std::vector<Value> values;
  values.reserve(items.size());
  for (const c10::IValue& item : items) values.push_back(value_of(item, depth));
  return values;
}

inline Value value_of(const c10::IValue& given, int depth) {
  if (given.isTensor()) return given.toTensor().value();
  if (given.isScalar()) return given.toScalar().value();
  if (given.isString()) return given.toStringRef();
  if (given.isTuple()) return Value::tuple(values_of(given.toTupleRef().elements(), deeper(depth)));
  if (given.isList()) return Value::list(values_of(given.toListRef(), deeper(depth)));
  if (given.isGenericDict()) {
    std::vector<std::pair<Value, Value>> entries;
    for (const auto& entry : given.toGenericDict())
      entries.emplace_back(value_of(entry.key()), value_of(entry.value(), deeper(depth)));
    return Value::dict(entries);
  }
  TORCH_CHECK(!given.isModule(), "relight cannot pass a module to a method");
  return given.isNone() ? Value() : std::get<c10::IValue::Object>(given.held);
}

inline c10::IValue ivalue_of(const Value& value, bool is_from_attribute = false, int depth = 0) {
  const auto item = [&](size_t index) {
    return ivalue_of(value[index], is_from_attribute, deeper(depth));
  };
  const auto items = [&] {
    std::vector<c10::IValue> all(value.size());
    for (size_t index = 0; index < all.size(); ++index) all[index] = item(index);
    return all;
  };
  c10::IValue result;
  switch (value.kind()) {
    case Kind::none:
      return result;
    case Kind::boolean:
    case Kind::integer:
    case Kind::floating:
      return c10::Scalar::of(value);
    case Kind::string:
      return value.as_string();
    case Kind::tensor:
      return at::Tensor(value);
    case Kind::tuple:
      return c10::ivalue::Tuple::create(items());
    case Kind::list:
      result.held = std::make_shared<ListBody>(ListBody{{is_from_attribute}, items()});
      return result;
    case Kind::dict: {
      const c10::impl::GenericDict dict;
      dict.body->is_from_attribute = is_from_attribute;
      for (size_t index = 0; index < value.size(); ++index)
        dict.body->append(ivalue_of(value.key(index)), item(index));
      return dict;
    }
    case Kind::object:
      break;
  }
  result.held.emplace<c10::IValue::Object>(value);
  return result;
}

/// Whether two values that are no containers are the same.
inline bool is_same_item(const c10::IValue& a, const c10::IValue& b) {
  if (a.held.index() != b.held.index()) return false;
  if (a.isTensor()) return a.toTensor().is_same(b.toTensor());
  if (a.isDouble() && std::isnan(a.toDouble())) return std::isnan(b.toDouble());
  return !(a.isScalar() || a.isString()) || DictBody::key_of(a) == DictBody::key_of(b);
}

/// Shows the host what a method has done to the lists and dicts of an argument. Other threads may
/// be reading them, so only what has changed is written.
inline void take_over_writes(const c10::IValue& argument, const c10::IValue& after) {
  const auto update = [](c10::IValue& mine, const c10::IValue& theirs) {
    is_same_item(mine, theirs) ? take_over_writes(mine, theirs) : void(mine = theirs);
  };
  if (argument.isTuple() && after.toTupleRef().size() == argument.toTupleRef().size()) {
    for (size_t index = 0; index < after.toTupleRef().size(); ++index)
      update(argument.toTuple()->items[index], after.toTupleRef().items[index]);
  } else if (argument.isList()) {
    std::vector<c10::IValue>& mine = argument.toList().body->items;
    const c10::ArrayRef<c10::IValue> theirs = after.toListRef();
    if (mine.size() != theirs.size()) mine.resize(theirs.size());
    for (size_t index = 0; index < mine.size(); ++index) update(mine[index], theirs[index]);
  } else if (argument.isGenericDict()) {
    DictBody& mine = *argument.toGenericDict().body;
    const DictBody& theirs = *after.toGenericDict().body;
    if (mine.positions != theirs.positions) mine = theirs;
    for (size_t index = 0; index < mine.entries.size(); ++index)
      update(mine.entries[index].second, theirs.entries[index].second);
  }
}

}  // namespace relight::libtorch

namespace c10 {
inline namespace on_relight {

inline std::ostream& operator<<(std::ostream& out, const IValue& value) {
  if (value.isTensor()) return out << value.toTensor();
  return out
         << relight::libtorch::call("aten::str.", {relight::libtorch::value_of(value)}).as_string();
}

}  // namespace on_relight
}  // namespace c10
