#pragma once

#include <charconv>
#include <cstdint>
#include <string>

#include <relight/torch/errors.h>

namespace c10 {
inline namespace on_relight {

/// No tensor can be on `MPS`, but hosts name it in a branch that is not taken.
enum class DeviceType : int8_t { CPU = 0, CUDA = 1, MPS = 13 };
inline constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA,
                            kMPS = DeviceType::MPS;
using DeviceIndex = int8_t;

inline std::ostream& operator<<(std::ostream& out, DeviceType type) {
  return out << (type == kCPU ? "cpu" : type == kCUDA ? "cuda" : "mps");
}

struct Device {
  using Type = DeviceType;

  Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  Device(const std::string& name) {
    const size_t colon = std::min(name.find(':'), name.size());
    const std::string kind = name.substr(0, colon);
    TORCH_CHECK(kind == "cpu" || kind == "cuda" || kind == "mps", "relight has no device '", name,
                "'");
    type_ = kind == "cpu" ? kCPU : kind == "cuda" ? kCUDA : kMPS;
    if (colon == name.size()) return;
    const char* end = name.data() + name.size();
    const bool is_number = std::from_chars(name.data() + colon + 1, end, index_).ptr == end;
    TORCH_CHECK(is_number && index_ >= 0, "Invalid device string: '", name, "'");
  }

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool is_mps() const { return type_ == kMPS; }
  std::string str() const { return has_index() ? c10::str(type_, ":", +index_) : c10::str(type_); }

  bool operator==(const Device& other) const {
    return type_ == other.type_ && index_ == other.index_;
  }
  bool operator!=(const Device& other) const { return !(*this == other); }
  friend std::ostream& operator<<(std::ostream& out, const Device& device) {
    return out << device.str();
  }

 private:
  DeviceType type_;
  DeviceIndex index_ = -1;
};

/// While it lives, `kCUDA` without an index means its GPU, on this thread.
class OptionalDeviceGuard {
 public:
  explicit OptionalDeviceGuard(std::optional<Device> device = {}) {
    if (device) reset_device(*device);
  }
  OptionalDeviceGuard(const OptionalDeviceGuard&) = delete;
  OptionalDeviceGuard& operator=(const OptionalDeviceGuard&) = delete;
  ~OptionalDeviceGuard() { current_gpu() = outer_; }

  void reset_device(Device device) {
    if (device.is_cuda() && device.has_index()) current_gpu() = device.index();
  }

  /// The device as a tensor that is put there tells it.
  static Device resolved(Device device) {
    TORCH_CHECK(!device.is_mps(), "relight has no device 'mps'");
    if (device.is_cpu()) return kCPU;
    return device.has_index() ? device : Device(kCUDA, current_gpu());
  }

 private:
  static DeviceIndex& current_gpu() {
    thread_local DeviceIndex index = 0;
    return index;
  }

  const DeviceIndex outer_ = current_gpu();
};

class DeviceGuard : public OptionalDeviceGuard {
 public:
  explicit DeviceGuard(Device device) : OptionalDeviceGuard(device) {}
};

}  // namespace on_relight
}  // namespace c10
