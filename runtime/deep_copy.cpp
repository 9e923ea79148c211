#include "runtime/deep_copy.h"

#include <algorithm>

#include "runtime/autograd/history.h"
#include "runtime/containers.h"
#include "runtime/device.h"
#include "runtime/nested_values.h"

namespace relight {
namespace {

Ref<Storage> copy_storage(const Storage& original, cuda::Stream* stream) {
  // Memory that the host has lent may be pinned, and would then be read only later.
  if (stream != nullptr && original.stream() == nullptr && original.is_borrowed())
    return copy_storage(*copy_storage(original, nullptr), stream);
  Ref<Storage> copy = make_ref<Storage>(original.size(), stream);
  copy_bytes(copy->data(), stream, {original.data(), original.size()}, original.stream());
  return copy;
}

}  // namespace

Value DeepCopier::copy(const Value& value) {
  const Descent descent;
  switch (value.tag()) {
    case Value::Tag::tensor:
      return copy_tensor(value.as_tensor());
    case Value::Tag::tuple:
      return Value::tuple(copy_items(value.as_tuple()));
    case Value::Tag::list:
      return copy_list(value.as_list());
    case Value::Tag::dict:
      return copy_dict(value.as_dict());
    case Value::Tag::object:
      return read_slot_ || (includes_objects_ && !value.as_object().was_ever_constant())
                 ? copy_object(value.as_object())
                 : value;
    default:
      return value;
  }
}

void DeepCopier::substitute(const Tensor& original, const Tensor& copy) {
  copy_leaf_mark(original, copy);
  copies_[&original.layout()] = copy;
}

Value DeepCopier::copy_tensor(const Tensor& tensor) {
  if (const auto known = copies_.find(&tensor.layout()); known != copies_.end())
    return known->second;
  const Storage& original = *tensor.storage();
  if (keeps_ && keeps_(original)) return tensor;
  Ref<Storage>& storage = storages_[&original];
  if (storage == nullptr) storage = replace_ ? replace_(tensor.storage()) : nullptr;
  if (storage == nullptr) storage = copy_storage(original, stream_);
  Tensor copied(storage, tensor.layout());
  substitute(tensor, copied);
  return copied;
}

Value DeepCopier::copy_list(const List& list) {
  Value& known = copies_[&list];
  if (!known.is_none()) return known;
  known = make_ref<List>();
  known.as_list().items = copy_items(list.items);
  return known;
}

Value DeepCopier::copy_dict(const Dict& dict) {
  Value& known = copies_[&dict];
  if (!known.is_none()) return known;
  known = make_ref<Dict>();
  for (const auto& [key, item] : dict.entries()) known.as_dict().set(copy(key), copy(item));
  return known;
}

Value DeepCopier::copy_object(const Object& object) {
  Value& known = copies_[&object];
  if (!known.is_none()) return known;
  known = make_ref<Object>(object.type());
  for (size_t slot = 0; slot < object.type()->fields().size(); ++slot)
    known.as_object().set(slot, copy(read_slot_ ? read_slot_(object, slot) : object.get(slot)));
  return known;
}

std::vector<Value> DeepCopier::copy_items(const std::vector<Value>& items) {
  std::vector<Value> copied;
  copied.reserve(items.size());
  for (const Value& item : items) copied.push_back(copy(item));
  return copied;
}

}  // namespace relight
