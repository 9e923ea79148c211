#include <string_view>

#include "api/boundary.h"
#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/memory/spare_items.h"

using namespace relight;
using namespace relight::api;

namespace {

std::vector<Value> items_of(relight_value* const* handles, size_t count) {
  std::vector<Value> items = take_spare_items();
  for (Value& item : values_of(handles, count)) items.push_back(std::move(item));
  return items;
}

const std::vector<Value>& sequence_of(const Value& value) {
  if (value.is(Value::Tag::list)) return value.as_list().items;
  if (value.is(Value::Tag::tuple)) return value.as_tuple();
  fail("expected a tuple, a list or a dict, but found {}", value.type()->str());
}

template <class Item>
const Item& at(const std::vector<Item>& items, size_t index) {
  check(index < items.size(), "there is no item {} among {}", index, items.size());
  return items[index];
}

std::string_view text_of(const Value& value) {
  if (value.is(Value::Tag::device)) return device_type_name(value.as_device());
  return value.as_string();
}

}  // namespace

relight_kind relight_kind_of(const relight_value* value) {
  switch (value_of(value).tag()) {
    case Value::Tag::none:
      return RELIGHT_KIND_NONE;
    case Value::Tag::boolean:
      return RELIGHT_KIND_BOOL;
    case Value::Tag::integer:
      return RELIGHT_KIND_INT;
    case Value::Tag::floating:
      return RELIGHT_KIND_FLOAT;
    case Value::Tag::device:
    case Value::Tag::string:
      return RELIGHT_KIND_STRING;
    case Value::Tag::tensor:
      return RELIGHT_KIND_TENSOR;
    case Value::Tag::tuple:
      return RELIGHT_KIND_TUPLE;
    case Value::Tag::list:
      return RELIGHT_KIND_LIST;
    case Value::Tag::dict:
      return RELIGHT_KIND_DICT;
    case Value::Tag::object:
      break;
  }
  return RELIGHT_KIND_OBJECT;
}

relight_value* relight_retain(relight_value* value) { return Ref<relight_value>(value).detach(); }

void relight_release(relight_value* value) {
  if (value != nullptr) intrusive_ptr_release(value);
}

relight_status relight_make_bool(bool flag, relight_value** value) {
  return give_value(value, [&] { return flag; });
}

relight_status relight_make_int(int64_t number, relight_value** value) {
  return give_value(value, [&] { return number; });
}

relight_status relight_make_float(double number, relight_value** value) {
  return give_value(value, [&] { return number; });
}

relight_status relight_make_string(const char* text, size_t size, relight_value** value) {
  return give_value(value,
                    [&] { return std::string(size > 0 ? required(text, "text") : "", size); });
}

relight_status relight_make_tuple(relight_value* const* items, size_t count,
                                  relight_value** value) {
  return give_value(value, [&] { return Value::tuple(items_of(items, count)); });
}

relight_status relight_make_list(relight_value* const* items, size_t count, relight_value** value) {
  return give_value(value, [&] { return Value::list(items_of(items, count)); });
}

relight_status relight_make_dict(relight_value* const* keys, relight_value* const* items,
                                 size_t count, relight_value** value) {
  return give_value(value, [&] {
    const Values all_keys = values_of(keys, count);
    const Values all_items = values_of(items, count);
    Ref<Dict> dict = make_ref<Dict>();
    for (size_t index = 0; index < count; ++index) dict->set(all_keys[index], all_items[index]);
    return dict;
  });
}

relight_status relight_get_bool(const relight_value* value, bool* flag) {
  return give(flag, [&] { return value_of(value).as_bool(); });
}

relight_status relight_get_int(const relight_value* value, int64_t* number) {
  return give(number, [&] { return value_of(value).as_int(); });
}

relight_status relight_get_float(const relight_value* value, double* number) {
  return give(number, [&] { return value_of(value).to_double(); });
}

relight_status relight_get_string(const relight_value* value, const char** text, size_t* size) {
  return give(size, [&] {
    const std::string_view whole = text_of(value_of(value));
    *required(text, "text") = whole.data();
    return whole.size();
  });
}

relight_status relight_get_size(const relight_value* value, size_t* count) {
  return give(count, [&] {
    const Value& whole = value_of(value);
    return whole.is(Value::Tag::dict) ? whole.as_dict().entries().size()
                                      : sequence_of(whole).size();
  });
}

relight_status relight_get_item(const relight_value* value, size_t index, relight_value** item) {
  return give_value(item, [&] {
    const Value& whole = value_of(value);
    return whole.is(Value::Tag::dict) ? at(whole.as_dict().entries(), index).second
                                      : at(sequence_of(whole), index);
  });
}

relight_status relight_get_key(const relight_value* dict, size_t index, relight_value** key) {
  return give_value(key, [&] { return at(value_of(dict).as_dict().entries(), index).first; });
}
