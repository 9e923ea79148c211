#include "runtime/device.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "runtime/containers.h"
#include "runtime/cuda/queue.h"
#include "runtime/nested_values.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

constexpr auto type_names = std::to_array<std::string_view>(
    {"cpu",    "cuda",          "fpga", "hip",    "hpu", "ideep", "ipu",
     "lazy",   "maia",          "meta", "mkldnn", "mps", "mtia",  "opencl",
     "opengl", "privateuseone", "ve",   "vulkan", "xla", "xpu"});
static_assert(type_names[static_cast<size_t>(Device::cuda)] == "cuda");

constexpr int index_shift = 8;

constinit thread_local const DeviceScope* innermost = nullptr;

void copy_within_gpu(std::byte* to, cuda::Queue& queue, std::span<const std::byte> from,
                     const cuda::Stream& source) {
  if (&source == &queue.stream()) return queue.copy(to, from);
  source.gpu().order(source.handle(), queue.handle());
  queue.copy(to, from);
  source.gpu().order(queue.handle(), source.handle());
}

}  // namespace

Device device_named(std::string_view name) {
  const size_t colon = name.find(':');
  const auto* found = std::ranges::find(type_names, name.substr(0, colon));
  check(found != type_names.end(), "there is no device '{}'", name);
  const auto type = static_cast<Device>(found - type_names.begin());
  if (colon == std::string_view::npos) return type;
  int64_t index = 0;
  const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), index);
  check(error == std::errc() && end == name.end(), "there is no device '{}'", name);
  return with_index(type, index);
}

Device with_index(Device device, int64_t index) {
  check(0 <= index && index <= INT8_MAX, "a device cannot have the index {}", index);
  if (device != Device::cuda) return device;
  return static_cast<Device>(static_cast<int64_t>(device) | (index + 1) << index_shift);
}

std::optional<int64_t> device_index(Device device) {
  const int64_t stored = static_cast<int64_t>(device) >> index_shift;
  return stored > 0 ? std::optional(stored - 1) : std::nullopt;
}

std::string_view device_type_name(Device device) {
  return type_names[static_cast<uint8_t>(device)];
}

std::string device_name(Device device) {
  const std::optional<int64_t> index = device_index(device);
  return index ? fmt::format("{}:{}", device_type_name(device), *index)
               : std::string(device_type_name(device));
}

Device device_of(const cuda::Stream* stream) {
  return stream != nullptr ? with_index(Device::cuda, stream->gpu().ordinal()) : Device::cpu;
}

DeviceScope::DeviceScope(Device device, bool uses_tensor_cores)
    : outer_(std::exchange(innermost, this)),
      device_(device),
      uses_tensor_cores_(uses_tensor_cores) {}

DeviceScope::~DeviceScope() { innermost = outer_; }

Device DeviceScope::current() { return innermost != nullptr ? innermost->device_ : Device::cpu; }

bool DeviceScope::uses_tensor_cores() {
  return innermost != nullptr && innermost->uses_tensor_cores_;
}

bool stays_on_host(const Tensor& tensor) {
  return tensor.stream() == nullptr && DeviceScope::is_gpu();
}

Tensor copy_with_strides(const Tensor& tensor, cuda::Stream* stream) {
  Layout layout = tensor.layout();
  layout.offset = 0;
  Tensor copy = Tensor::empty(std::move(layout), stream);
  copy_bytes(copy.bytes(), stream, {tensor.bytes(), copy.storage()->size()}, tensor.stream());
  return copy;
}

Tensor to_host(const Tensor& tensor) {
  return tensor.stream() == nullptr ? tensor : copy_with_strides(tensor, nullptr);
}

Tensor to_gpu(const Tensor& tensor, cuda::Stream& stream) {
  // Memory that the host has lent may be pinned, and would then be read only later.
  return copy_with_strides(
      tensor.storage()->is_borrowed() ? copy_with_strides(tensor, nullptr) : tensor, &stream);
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
  copy_bytes(tensor.bytes(), tensor.stream(), {host_copy.bytes(), host_copy.storage()->size()},
             nullptr);
}

void copy_bytes(std::byte* to, cuda::Stream* to_stream, std::span<const std::byte> from,
                cuda::Stream* from_stream) {
  using cuda::Queue;
  if (from.empty()) return;
  if (from_stream == nullptr && to_stream == nullptr) {
    std::ranges::copy(from, to);
  } else if (from_stream == nullptr) {
    Queue::use(*to_stream, [&](Queue& queue) { queue.upload(to, from); });
  } else if (to_stream == nullptr) {
    Queue::use(*from_stream, [&](Queue& queue) { queue.download({to, from.size()}, from.data()); });
  } else if (&from_stream->gpu() == &to_stream->gpu()) {
    Queue::use(*to_stream, [&](Queue& queue) { copy_within_gpu(to, queue, from, *from_stream); });
  } else {
    std::vector<std::byte> between(from.size());
    copy_bytes(between.data(), nullptr, from, from_stream);
    copy_bytes(to, to_stream, between, nullptr);
  }
}

void move_tensors(const Value& value, cuda::Stream* stream) {
  for_each_tensor(value, [&](const Tensor& tensor) { tensor.storage()->move_to(stream); });
}

}  // namespace relight
