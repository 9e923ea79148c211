#include "tools/snapshot.h"

#include "runtime/containers.h"
#include "runtime/cuda/transfer.h"
#include "runtime/error.h"
#include "runtime/tensor_copy.h"
#include "tools/json.h"

namespace relight {
namespace {

constexpr int deepest_nesting = 200;

Value copy(const Value& value, int depth);

std::vector<Value> copy_each(const std::vector<Value>& items, int depth) {
  std::vector<Value> copies;
  copies.reserve(items.size());
  for (const Value& item : items) copies.push_back(copy(item, depth));
  return copies;
}

Value copy_dict(const Dict& dict, int depth) {
  Ref<Dict> copied = make_ref<Dict>();
  for (const auto& [key, item] : dict.entries()) copied->set(copy(key, depth), copy(item, depth));
  return copied;
}

Value copy_attributes(const Object& object, int depth) {
  Ref<Dict> copied = make_ref<Dict>();
  const std::vector<std::string>& names = object.type()->fields();
  for (size_t slot = 0; slot < names.size(); ++slot) {
    copied->set(valid_utf8(names[slot]), copy(object.get(slot), depth));
  }
  return copied;
}

Value copy(const Value& value, int depth) {
  check(depth < deepest_nesting, "the result contains itself, or is nested too deeply");
  switch (value.tag()) {
    case Value::Tag::tensor:
      return clone(to_host(value.as_tensor()));
    case Value::Tag::string:
      return valid_utf8(value.as_string());
    case Value::Tag::tuple:
      return Value::tuple(copy_each(value.as_tuple(), depth + 1));
    case Value::Tag::list:
      return Value::list(copy_each(value.as_list().items, depth + 1));
    case Value::Tag::dict:
      return copy_dict(value.as_dict(), depth + 1);
    case Value::Tag::object:
      return copy_attributes(value.as_object(), depth + 1);
    default:
      return value;
  }
}

}  // namespace

Value snapshot(const Value& value) { return copy(value, 0); }

}  // namespace relight
