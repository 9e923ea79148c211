#include "runtime/cuda/transfer.h"

#include <algorithm>
#include <unordered_set>

#include "runtime/containers.h"
#include "runtime/cuda/stream.h"

namespace relight {

Tensor to_host(const Tensor& tensor) {
  if (tensor.stream() == nullptr) return tensor;
  Layout layout = tensor.layout();
  layout.offset = 0;
  Tensor copy = Tensor::empty(std::move(layout));
  tensor.stream()->download({copy.bytes(), copy.storage()->size()}, tensor.bytes());
  return copy;
}

Value to_host(const Value& value) {
  if (value.is_tensor()) return to_host(value.as_tensor());
  const auto is_on_gpu = [](const Value& item) {
    return item.is_tensor() && item.as_tensor().stream() != nullptr;
  };
  if (!value.is(Value::Tag::list) || std::ranges::none_of(value.as_list().items, is_on_gpu)) {
    return value;
  }
  std::vector<Value> items = value.as_list().items;
  for (Value& item : items) {
    if (is_on_gpu(item)) item = to_host(item.as_tensor());
  }
  return Value::list(std::move(items));
}

void write_back(const Tensor& tensor, const Tensor& host_copy) {
  tensor.stream()->upload(tensor.bytes(), {host_copy.bytes(), host_copy.storage()->size()});
}

void for_each_tensor(const Value& value, const std::function<void(const Tensor&)>& visit) {
  if (value.is_tensor()) return visit(value.as_tensor());
  std::unordered_set<const void*> seen;
  const auto is_new = [&](const auto& container) { return seen.insert(&container).second; };
  for (SmallVector<const Value*> unvisited = {&value}; !unvisited.empty();) {
    const Value& next = *unvisited.back();
    unvisited.pop_back();
    if (next.is_tensor()) {
      visit(next.as_tensor());
    } else if (next.is(Value::Tag::tuple) && is_new(next.as_tuple())) {
      for (const Value& item : next.as_tuple()) unvisited.push_back(&item);
    } else if (next.is(Value::Tag::list) && is_new(next.as_list())) {
      for (const Value& item : next.as_list().items) unvisited.push_back(&item);
    } else if (next.is(Value::Tag::dict) && is_new(next.as_dict())) {
      for (const auto& [key, item] : next.as_dict().entries()) {
        unvisited.insert(unvisited.end(), {&key, &item});
      }
    } else if (next.is(Value::Tag::object) && is_new(next.as_object())) {
      const Object& object = next.as_object();
      for (size_t slot = 0; slot < object.type()->fields().size(); ++slot) {
        unvisited.push_back(&object.get(slot));
      }
    }
  }
}

void move_tensors(const Value& value, cuda::Stream* stream) {
  for_each_tensor(value, [&](const Tensor& tensor) { tensor.storage()->move_to(stream); });
}

}  // namespace relight
