#include "api/tensors.h"

#include <algorithm>

#include "api/boundary.h"
#include "runtime/autograd/history.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/stream.h"
#include "runtime/device.h"
#include "runtime/tensor_copy.h"

namespace relight::api {
namespace {

class HostStorage final : public Storage {
 public:
  explicit HostStorage(Buffer bytes) : Storage(std::move(bytes)) {
    if (stream() != nullptr) pledge_.emplace(*stream());
  }
  ~HostStorage() override {
    if (release != nullptr) release(context);
  }

  void (*release)(void*) = nullptr;
  void* context = nullptr;

 private:
  std::optional<cuda::Stream::Pledge> pledge_;
};

Layout row_major(relight_dtype dtype, int32_t rank, const int64_t* sizes) {
  check(rank >= 0, "a tensor cannot have the rank {}", rank);
  if (rank > 0) required(sizes, "sizes");
  return contiguous_layout(dtype_from_code(dtype), Sizes(sizes, sizes + rank));
}

Layout layout_of(const relight_tensor& memory) {
  Layout layout = row_major(memory.dtype, memory.rank, memory.sizes);
  for (int32_t dim = 0; memory.strides != nullptr && dim < memory.rank; ++dim) {
    const int64_t stride = memory.strides[dim];
    check(stride >= 0 || layout.sizes[dim] <= 1, "a tensor cannot have the stride {}", stride);
    layout.strides[dim] = std::max<int64_t>(stride, 0);
  }
  return layout;
}

/// Only its address tells which GPU has a tensor, and an empty one has none.
cuda::Stream& stream_of(std::span<std::byte> bytes, void* handle) {
  if (bytes.empty()) return cuda::Stream::get(cuda::Gpu::any(), nullptr);
  return cuda::Stream::get(cuda::Gpu::holding(bytes.data()), handle);
}

/// An operator of the host's must join the capture that its call is part of.
void* current_handle(const cuda::Stream& stream) {
  const cuda::Queue* queue = cuda::Queue::current_on(stream);
  return queue != nullptr ? queue->handle() : stream.handle();
}

}  // namespace

Device device_from_code(relight_device code) {
  check(code == RELIGHT_CPU || code == RELIGHT_CUDA, "there is no device {}", code);
  return code == RELIGHT_CPU ? Device::cpu : Device::cuda;
}

relight_value* wrap(const relight_tensor& memory, void (*release)(void*), void* context) {
  Layout layout = layout_of(memory);
  const std::span bytes(static_cast<std::byte*>(memory.data), storage_size(layout));
  check(bytes.empty() || bytes.data() != nullptr, "the tensor's data is NULL");
  check(bytes.empty() ||
            reinterpret_cast<uintptr_t>(bytes.data()) % item_size(real_dtype(layout.dtype)) == 0,
        "the tensor's data is not aligned for {}", dtype_name(layout.dtype));
  check(memory.flags <= RELIGHT_READ_ONLY, "relight does not know the flags {}", memory.flags);
  const bool is_on_gpu = device_from_code(memory.device) == Device::cuda;

  const auto storage = make_ref<HostStorage>(
      Buffer::borrow(bytes, is_on_gpu ? &stream_of(bytes, memory.cuda_stream) : nullptr));
  if (memory.flags == RELIGHT_READ_ONLY) storage->constancy().make_read_only();
  relight_value* handle = handle_of(Tensor(storage, std::move(layout)));
  // Only now can nothing fail.
  storage->release = release;
  storage->context = context;
  return handle;
}

relight_tensor describe(const Tensor& tensor) {
  const Constancy& constancy = tensor.storage()->constancy();
  const cuda::Stream* stream = tensor.stream();
  return {.data = tensor.bytes(),
          .dtype = static_cast<relight_dtype>(tensor.dtype()),
          .rank = static_cast<int32_t>(tensor.rank()),
          .sizes = tensor.sizes().data(),
          .strides = tensor.strides().data(),
          .flags = constancy.holds() || constancy.is_read_only() ? RELIGHT_READ_ONLY : 0U,
          .device = stream != nullptr ? RELIGHT_CUDA : RELIGHT_CPU,
          .cuda_stream = stream != nullptr ? current_handle(*stream) : nullptr};
}

}  // namespace relight::api

using namespace relight;
using namespace relight::api;

relight_status relight_make_tensor(relight_dtype dtype, int32_t rank, const int64_t* sizes,
                                   relight_value** tensor) {
  return give_value(tensor, [&] { return Tensor::empty(row_major(dtype, rank, sizes)); });
}

relight_status relight_wrap(const relight_tensor* memory, void (*release)(void*), void* context,
                            relight_value** tensor) {
  return give(tensor, [&] { return wrap(*required(memory, "memory"), release, context); });
}

relight_status relight_get_tensor(const relight_value* tensor, relight_tensor* memory) {
  return give(memory, [&] { return describe(value_of(tensor).as_tensor()); });
}

relight_status relight_set_requires_grad(relight_value* tensor, int requires_grad) {
  return guarded([&] { set_requires_grad(value_of(tensor).as_tensor(), requires_grad != 0); });
}

relight_status relight_copy_to_cpu(const relight_value* tensor, relight_value** copy) {
  return give_value(copy, [&] {
    const Tensor& original = value_of(tensor).as_tensor();
    Tensor fresh = Tensor::empty(original.dtype(), original.sizes());
    copy_elements(fresh, to_host(original));
    return fresh;
  });
}
