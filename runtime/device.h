#pragma once

// Where tensors are, and how they get from one device to another. A null stream stands for the
// host.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace relight {

namespace cuda {
class Stream;
}
class Tensor;
class Value;

/// A type of device. A program's `cuda:1` has an index too, which takes the upper byte.
enum class Device : uint16_t { cpu, cuda };

/// Reads a name such as `cpu` or `cuda:1`. No tensor is ever on PyTorch's other kinds of device,
/// such as `mps`, but a program may hold and compare those, so they are numbered after relight's
/// own.
Device device_named(std::string_view name);
/// Only a GPU keeps its index.
Device with_index(Device device, int64_t index);
std::optional<int64_t> device_index(Device device);
/// The device's name without an index, such as `cuda`.
std::string_view device_type_name(Device device);
std::string device_name(Device device);
/// The stream's GPU, or else the CPU.
Device device_of(const cuda::Stream* stream);

/// While one lives, this thread runs or compiles a program of a module on that device. Its tensors
/// are there too, unless the program asks for the CPU.
class DeviceScope {
 public:
  explicit DeviceScope(Device device, bool uses_tensor_cores = false);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  /// The device of the innermost scope, or the CPU outside all scopes.
  static Device current();
  static bool is_gpu() { return current() != Device::cpu; }
  static bool uses_tensor_cores();

 private:
  const DeviceScope* outer_;
  Device device_;
  bool uses_tensor_cores_;
};

/// Whether it is a tensor on the CPU in a program that runs on a GPU.
bool stays_on_host(const Tensor& tensor);

/// A copy on the stream's GPU or else on the host. The elements in its gaps are copied too.
Tensor copy_with_strides(const Tensor& tensor, cuda::Stream* stream);
/// The tensor itself if it is on the host, and otherwise a copy there with the same strides.
Tensor to_host(const Tensor& tensor);

/// A copy of a host's tensor on the stream's GPU, with the same strides.
Tensor to_gpu(const Tensor& tensor, cuda::Stream& stream);
/// Brings a tensor, or each tensor of a list, to the host. Any other value stays as it is.
Value to_host(const Value& value);

/// Overwrites a tensor on a GPU with its `to_host`, which has been written since.
void write_back(const Tensor& tensor, const Tensor& host_copy);

/// Copies bytes between any two places. A copy to the host is complete when this returns. Any other
/// comes behind the earlier work of both streams, and ahead of their later work.
void copy_bytes(std::byte* to, cuda::Stream* to_stream, std::span<const std::byte> from,
                cuda::Stream* from_stream);

/// Moves the storage of each tensor that the value holds, so that views stay views. No other thread
/// is using them.
void move_tensors(const Value& value, cuda::Stream* stream);

}  // namespace relight
