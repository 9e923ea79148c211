#pragma once

// Where tensors are, and how they get from one device to another. A null stream stands for the
// host.

#include <cstdint>
#include <string_view>

namespace relight {

namespace cuda {
class Stream;
}
class Tensor;
class Value;

enum class Device : uint8_t { cpu, cuda };

/// Reads a name such as `cpu` or `cuda:1`. No tensor is ever on PyTorch's other kinds of device,
/// such as `mps`, but a program may hold and compare those, so they are numbered after relight's
/// own.
Device device_named(std::string_view name);

/// The device's name without an index, such as `cuda`.
std::string_view device_type_name(Device device);

/// While one lives, this thread runs or compiles a program whose tensors are all on that device.
class DeviceScope {
 public:
  explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  /// The device of the innermost scope, or the CPU outside all scopes.
  static Device current();

 private:
  Device outer_;
};

/// The tensor itself if it is on the host, and otherwise a copy there with the same strides.
Tensor to_host(const Tensor& tensor);

/// Brings a tensor, or each tensor of a list, to the host. Any other value stays as it is.
Value to_host(const Value& value);

/// Overwrites a tensor on a GPU with its `to_host`, which has been written since.
void write_back(const Tensor& tensor, const Tensor& host_copy);

/// Moves the storage of each tensor that the value holds, so that views stay views. No other thread
/// is using them.
void move_tensors(const Value& value, cuda::Stream* stream);

}  // namespace relight
