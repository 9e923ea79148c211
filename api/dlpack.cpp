#include <algorithm>
#include <memory>

#include <dlpack/dlpack.h>

#include "api/boundary.h"
#include "api/tensors.h"
#include "runtime/deep_copy.h"

using namespace relight;
using namespace relight::api;

namespace {

/// DLPack has had it since version 0.8.
constexpr uint8_t bool_code = 6;

uint8_t type_code(DType dtype) {
  if (dtype == DType::boolean) return bool_code;
  if (dtype == DType::uint8) return kDLUInt;
  if (dtype == DType::bfloat16) return kDLBfloat;
  if (is_complex(dtype)) return kDLComplex;
  return is_floating(dtype) ? kDLFloat : kDLInt;
}

DLDataType dlpack_type(DType dtype) {
  return {type_code(dtype), static_cast<uint8_t>(8 * item_size(dtype)), 1};
}

DType dtype_of(DLDataType type) {
  const auto* found = std::ranges::find_if(storable_dtypes, [&](DType dtype) {
    return type.code == type_code(dtype) && type.bits == 8 * item_size(dtype) && type.lanes == 1;
  });
  check(found != storable_dtypes.end(),
        "relight has no dtype of DLPack's code {} with {} x {} bits", type.code, type.lanes,
        type.bits);
  return *found;
}

relight_device device_of(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return RELIGHT_CPU;
  check(device.device_type == kDLCUDA && device.device_id == 0,
        "the tensor is neither on the CPU nor on the first CUDA device");
  return RELIGHT_CUDA;
}

void run_deleter(void* context) {
  auto* managed = static_cast<DLManagedTensor*>(context);
  if (managed->deleter != nullptr) managed->deleter(managed);
}

struct Exported {
  /// A view of its own, which no script can reshape.
  Tensor tensor;
  DLManagedTensor managed;
};

}  // namespace

relight_status relight_from_dlpack(DLManagedTensor* managed, void* cuda_stream,
                                   relight_value** tensor) {
  return give(tensor, [&] {
    const DLTensor& given = required(managed, "managed")->dl_tensor;
    const relight_tensor memory = {.data = static_cast<std::byte*>(given.data) + given.byte_offset,
                                   .dtype = static_cast<relight_dtype>(dtype_of(given.dtype)),
                                   .rank = given.ndim,
                                   .sizes = given.shape,
                                   .strides = given.strides,
                                   .device = device_of(given.device),
                                   .cuda_stream = cuda_stream};
    return wrap(memory, run_deleter, managed);
  });
}

relight_status relight_to_dlpack(const relight_value* tensor, DLManagedTensor** managed) {
  return give(managed, [&] {
    Tensor shared = value_of(tensor).as_tensor();
    if (describe(shared).flags == RELIGHT_READ_ONLY) {
      shared = DeepCopier(shared.stream()).copy(shared).as_tensor();
    }
    auto exported = std::make_unique<Exported>(shared.view(shared.layout()));
    const relight_tensor memory = describe(exported->tensor);
    exported->managed = {
        .dl_tensor = {.data = memory.data,
                      .device = {memory.device == RELIGHT_CPU ? kDLCPU : kDLCUDA, 0},
                      .ndim = memory.rank,
                      .dtype = dlpack_type(shared.dtype()),
                      .shape = const_cast<int64_t*>(memory.sizes),
                      .strides = const_cast<int64_t*>(memory.strides)},
        .manager_ctx = exported.get(),
        .deleter = [](DLManagedTensor* self) { delete static_cast<Exported*>(self->manager_ctx); }};
    return &exported.release()->managed;
  });
}
