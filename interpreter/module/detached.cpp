#include "interpreter/module/detached.h"

#include <unordered_map>

#include "runtime/containers.h"
#include "runtime/nested_values.h"

namespace relight {
namespace {

class Detacher {
 public:
  Value detach(const Value& value) {
    const Descent descent;
    switch (value.tag()) {
      case Value::Tag::tensor:
        return value.as_tensor().view(value.as_tensor().layout());
      case Value::Tag::tuple:
        return once(&value.as_tuple(), [&] { return Value::tuple(detach_each(value.as_tuple())); });
      case Value::Tag::list:
        return once(&value.as_list(),
                    [&] { return Value::list(detach_each(value.as_list().items)); });
      case Value::Tag::dict:
        return once(&value.as_dict(), [&] {
          const Ref<Dict> copy = make_ref<Dict>();
          for (const auto& [key, item] : value.as_dict().entries()) copy->set(key, detach(item));
          return Value(copy);
        });
      default:
        return value;
    }
  }

 private:
  /// A container that is held many times over would otherwise take exponential time.
  template <class Copy>
  Value once(const void* container, const Copy& copy) {
    Value& known = copies_[container];
    if (known.is_none()) known = copy();
    return known;
  }

  std::vector<Value> detach_each(const std::vector<Value>& items) {
    std::vector<Value> copies;
    copies.reserve(items.size());
    for (const Value& item : items) copies.push_back(detach(item));
    return copies;
  }

  std::unordered_map<const void*, Value> copies_;
};

}  // namespace

Value detached(const Value& value) { return Detacher().detach(value); }

}  // namespace relight
