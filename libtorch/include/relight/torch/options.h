#pragma once

#include <optional>
#include <type_traits>

#include <relight/torch/devices.h>
#include <relight/torch/dtypes.h>

namespace c10 {
inline namespace on_relight {

enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
enum class Layout : int8_t { Strided };
inline constexpr Layout kStrided = Layout::Strided;

/// Each function with an argument gives a changed copy.
struct TensorOptions {
  TensorOptions() = default;
  TensorOptions(ScalarType dtype) : dtype_(dtype) {}
  TensorOptions(caffe2::TypeMeta dtype) : dtype_(dtype.toScalarType()) {}
  TensorOptions(MemoryFormat format) : memory_format_(format) {}
  TensorOptions(Layout) {}
  template <class Place, class = std::enable_if_t<std::is_constructible_v<Device, const Place&>>>
  TensorOptions(const Place& place) : device_(Device(place)) {}
  TensorOptions(DeviceType type, DeviceIndex index) : device_(Device(type, index)) {}

  TensorOptions dtype(std::optional<ScalarType> dtype) const {
    return with(&TensorOptions::dtype_, dtype);
  }
  TensorOptions dtype(caffe2::TypeMeta meta) const { return dtype(meta.toScalarType()); }
  TensorOptions device(std::optional<Device> device) const {
    return with(&TensorOptions::device_, device);
  }
  template <class... Parts,
            class = std::enable_if_t<std::is_constructible_v<Device, const Parts&...>>>
  TensorOptions device(const Parts&... parts) const {
    return device(std::optional(Device(parts...)));
  }
  TensorOptions requires_grad(bool is_required) const {
    return with(&TensorOptions::requires_grad_, is_required);
  }
  TensorOptions memory_format(std::optional<MemoryFormat> format) const {
    return with(&TensorOptions::memory_format_, format);
  }
  TensorOptions layout(Layout) const { return *this; }
  /// Pinning changes only the speed of a copy, and relight does without it.
  TensorOptions pinned_memory(bool) const { return *this; }

  caffe2::TypeMeta dtype() const { return caffe2::TypeMeta(dtype_.value_or(kFloat)); }
  Device device() const { return device_.value_or(kCPU); }
  bool requires_grad() const { return requires_grad_; }

  std::optional<ScalarType> scalar_type_opt() const { return dtype_; }
  std::optional<Device> device_opt() const { return device_; }
  std::optional<MemoryFormat> memory_format_opt() const { return memory_format_; }

 private:
  template <class Field>
  TensorOptions with(Field TensorOptions::* field, Field value) const {
    TensorOptions changed = *this;
    changed.*field = value;
    return changed;
  }

  std::optional<ScalarType> dtype_;
  std::optional<Device> device_;
  std::optional<MemoryFormat> memory_format_;
  bool requires_grad_ = false;
};

inline TensorOptions dtype(ScalarType dtype) { return dtype; }
inline TensorOptions dtype(caffe2::TypeMeta dtype) { return dtype; }
inline TensorOptions device(Device device) { return device; }
inline TensorOptions requires_grad(bool is_required = true) {
  return TensorOptions().requires_grad(is_required);
}

}  // namespace on_relight
}  // namespace c10
