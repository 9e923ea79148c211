#pragma once

// Tensors of a host's own data.

#include <functional>
#include <memory>
#include <vector>

#include <relight/torch/tensor.h>

namespace at {
inline namespace on_relight {

/// Makes no copy. `deleter` gets `data` once the tensor and all its views are gone.
inline Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                        const std::function<void(void*)>& deleter,
                        const TensorOptions& options = {}) {
  TORCH_CHECK(strides.empty() || strides.size() == sizes.size(),
              "from_blob needs a stride for each size");
  const bool is_on_gpu = OptionalDeviceGuard::resolved(options.device()).is_cuda();
  relight_tensor memory{};
  memory.data = data;
  memory.dtype = static_cast<relight_dtype>(options.dtype().toScalarType());
  memory.rank = static_cast<int32_t>(sizes.size());
  memory.sizes = sizes.data();
  memory.strides = strides.empty() ? nullptr : strides.data();
  memory.device = is_on_gpu ? RELIGHT_CUDA : RELIGHT_CPU;

  using Release = std::function<void()>;
  auto release = deleter ? std::make_unique<Release>([deleter, data] { deleter(data); }) : nullptr;
  const auto run = [](void* context) {
    (*std::unique_ptr<Release>(static_cast<Release*>(context)))();
  };
  Tensor tensor(
      relight::libtorch::ask_value(relight_wrap, &memory, deleter ? +run : nullptr, release.get()));
  std::ignore = release.release();
  if (options.requires_grad()) tensor.set_requires_grad(true);
  return tensor;
}

inline Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides,
                        const TensorOptions& options = {}) {
  return from_blob(data, sizes, strides, nullptr, options);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, const std::function<void(void*)>& deleter,
                        const TensorOptions& options = {}) {
  return from_blob(data, sizes, IntArrayRef(), deleter, options);
}

inline Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options = {}) {
  return from_blob(data, sizes, IntArrayRef(), nullptr, options);
}

}  // namespace on_relight
}  // namespace at

namespace relight::libtorch {

/// What `torch::tensor` takes: a number, a row of numbers, or braces around any number of those.
/// It refers to a row without copying it.
class TensorData {
 public:
  TensorData() : sizes_{0} {}
  template <class T, c10::ScalarType dtype = c10::CppTypeToScalarType<T>::value>
  TensorData(T number) : bytes_(sizeof(T)), dtype_(dtype) {
    std::memcpy(bytes_.data(), &number, sizeof(T));
  }
  template <class T, c10::ScalarType dtype = c10::CppTypeToScalarType<T>::value>
  TensorData(c10::ArrayRef<T> row)
      : row_(reinterpret_cast<const char*>(row.data()), row.size() * sizeof(T)),
        sizes_{static_cast<int64_t>(row.size())},
        dtype_(dtype) {}
  template <class T>
  TensorData(const std::vector<T>& row) : TensorData(c10::ArrayRef<T>(row)) {}
  TensorData(std::initializer_list<TensorData> items) : TensorData() {
    if (items.size() == 0) return;
    const TensorData& first = *items.begin();
    for (const TensorData& item : items) {
      TORCH_CHECK(item.sizes_ == first.sizes_,
                  "Expected all sub-lists to have sizes: ", c10::IntArrayRef(first.sizes_));
      TORCH_CHECK(
          item.dtype_ == first.dtype_,
          "Expected all elements of the tensor to have the same scalar type: ", first.dtype_);
      bytes_.insert(bytes_.end(), item.bytes().begin(), item.bytes().end());
    }
    sizes_ = first.sizes_;
    sizes_.insert(sizes_.begin(), static_cast<int64_t>(items.size()));
    dtype_ = first.dtype_;
  }

  /// A view of the numbers, in the types that C++ has for them.
  at::Tensor view() const {
    return at::from_blob(const_cast<char*>(bytes().data()), sizes_, dtype_);
  }

  /// As in Python, literals give int64 and float32.
  c10::ScalarType usual_dtype() const {
    return dtype_ == c10::kInt ? c10::kLong : dtype_ == c10::kDouble ? c10::kFloat : dtype_;
  }

 private:
  c10::ArrayRef<char> bytes() const { return bytes_.empty() ? row_ : bytes_; }

  c10::ArrayRef<char> row_;
  std::vector<char> bytes_;
  std::vector<int64_t> sizes_;
  c10::ScalarType dtype_ = c10::kFloat;
};

}  // namespace relight::libtorch

namespace torch {
inline namespace on_relight {

inline Tensor tensor(const relight::libtorch::TensorData& data, const TensorOptions& options = {}) {
  Tensor made =
      data.view().to(options.device(), options.scalar_type_opt().value_or(data.usual_dtype()),
                     /*non_blocking=*/false, /*copy=*/true);
  if (options.requires_grad()) made.set_requires_grad(true);
  return made;
}

}  // namespace on_relight
}  // namespace torch
