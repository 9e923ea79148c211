#include "runtime/cuda/transfer.h"

#include <algorithm>

#include "runtime/containers.h"
#include "runtime/cuda/stream.h"
#include "runtime/nested_values.h"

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

void move_tensors(const Value& value, cuda::Stream* stream) {
  for_each_tensor(value, [&](const Tensor& tensor) { tensor.storage()->move_to(stream); });
}

}  // namespace relight
