#include "tools/cli/snapshot.h"

#include <unordered_set>

#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"
#include "runtime/tensor_copy.h"
#include "tools/cli/json.h"

namespace relight {
namespace {

/// Forty lists that each hold the last one twice would be a trillion.
constexpr int64_t most_repeated_containers = 1 << 20;

class Copier {
 public:
  Value copy(const Value& value) {
    const Descent descent;
    switch (value.tag()) {
      case Value::Tag::tensor:
        return clone(to_host(value.as_tensor()));
      case Value::Tag::string:
        return valid_utf8(value.as_string());
      case Value::Tag::tuple:
        return Value::tuple(copy_each(value.as_tuple()));
      case Value::Tag::list:
        return Value::list(copy_each(value.as_list().items));
      case Value::Tag::dict:
        return copy_dict(value.as_dict());
      case Value::Tag::object:
        return copy_attributes(value.as_object());
      default:
        return value;
    }
  }

 private:
  void meet(const void* container) {
    if (!met_.insert(container).second) ++repeats_;
    check(repeats_ <= most_repeated_containers, "the result repeats its containers too often");
  }

  std::vector<Value> copy_each(const std::vector<Value>& items) {
    meet(&items);
    std::vector<Value> copies;
    copies.reserve(items.size());
    for (const Value& item : items) copies.push_back(copy(item));
    return copies;
  }

  Value copy_dict(const Dict& dict) {
    meet(&dict);
    Ref<Dict> copied = make_ref<Dict>();
    for (const auto& [key, item] : dict.entries()) copied->set(copy(key), copy(item));
    return copied;
  }

  Value copy_attributes(const Object& object) {
    meet(&object);
    Ref<Dict> copied = make_ref<Dict>();
    const std::vector<std::string>& names = object.type()->fields();
    for (size_t slot = 0; slot < names.size(); ++slot)
      copied->set(valid_utf8(names[slot]), copy(object.get(slot)));
    return copied;
  }

  std::unordered_set<const void*> met_;
  int64_t repeats_ = 0;
};

}  // namespace

Value snapshot(const Value& value) { return Copier().copy(value); }

}  // namespace relight
