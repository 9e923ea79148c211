#include "runtime/device.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/containers.h"
#include "runtime/cuda/stream.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr auto type_names = std::to_array<std::string_view>(
    {"cpu",    "cuda",          "fpga", "hip",    "hpu", "ideep", "ipu",
     "lazy",   "maia",          "meta", "mkldnn", "mps", "mtia",  "opencl",
     "opengl", "privateuseone", "ve",   "vulkan", "xla", "xpu"});
static_assert(type_names[static_cast<size_t>(Device::cuda)] == "cuda");

constinit thread_local Device current_device = Device::cpu;

}  // namespace

Device device_named(std::string_view name) {
  const auto* found = std::ranges::find(type_names, name.substr(0, name.find(':')));
  check(found != type_names.end(), "there is no device '{}'", name);
  return static_cast<Device>(found - type_names.begin());
}

std::string_view device_type_name(Device device) { return type_names[static_cast<size_t>(device)]; }

DeviceScope::DeviceScope(Device device) : outer_(std::exchange(current_device, device)) {}

DeviceScope::~DeviceScope() { current_device = outer_; }

Device DeviceScope::current() { return current_device; }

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
