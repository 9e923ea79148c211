#include <algorithm>
#include <memory>

#include <dlpack/dlpack.h>

#include "api/boundary.h"
#include "api/dlpack_versioned.h"
#include "api/tensors.h"
#include "runtime/cuda/stream.h"
#include "runtime/deep_copy.h"

using namespace relight;
using namespace relight::api;

namespace {

uint8_t type_code(DType dtype) {
  if (dtype == DType::boolean) return dlpack_bool_code;
  if (dtype == DType::uint8 || is_wide_unsigned(dtype)) return kDLUInt;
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
  check(device.device_type == kDLCUDA, "the tensor is neither on the CPU nor on a CUDA device");
  return RELIGHT_CUDA;
}

DLDevice dlpack_device(const cuda::Stream* stream) {
  return stream == nullptr ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, stream->gpu().ordinal()};
}

template <class Managed>
relight_value* take_over(Managed* managed, uint32_t flags, void* cuda_stream) {
  const DLTensor& given = managed->dl_tensor;
  const relight_tensor memory = {.data = static_cast<std::byte*>(given.data) + given.byte_offset,
                                 .dtype = static_cast<relight_dtype>(dtype_of(given.dtype)),
                                 .rank = given.ndim,
                                 .sizes = given.shape,
                                 .strides = given.strides,
                                 .flags = flags,
                                 .device = device_of(given.device),
                                 .cuda_stream = cuda_stream};
  const auto run_deleter = [](void* context) {
    auto* own = static_cast<Managed*>(context);
    if (own->deleter != nullptr) own->deleter(own);
  };
  return wrap(memory, run_deleter, managed);
}

template <class Managed>
Managed* lend(const Tensor& tensor) {
  struct Loan {
    /// A view of its own, which no script can reshape.
    Tensor tensor;
    Managed managed;
  };
  auto loan = std::make_unique<Loan>(tensor.view(tensor.layout()));
  const relight_tensor memory = describe(loan->tensor);
  loan->managed.dl_tensor = {.data = memory.data,
                             .device = dlpack_device(tensor.stream()),
                             .ndim = memory.rank,
                             .dtype = dlpack_type(tensor.dtype()),
                             .shape = const_cast<int64_t*>(memory.sizes),
                             .strides = const_cast<int64_t*>(memory.strides)};
  loan->managed.manager_ctx = loan.get();
  loan->managed.deleter = [](Managed* self) { delete static_cast<Loan*>(self->manager_ctx); };
  return &loan.release()->managed;
}

bool is_read_only(const Tensor& tensor) { return describe(tensor).flags == RELIGHT_READ_ONLY; }

}  // namespace

relight_status relight_from_dlpack(DLManagedTensor* managed, void* cuda_stream,
                                   relight_value** tensor) {
  return give(tensor, [&] { return take_over(required(managed, "managed"), 0, cuda_stream); });
}

relight_status relight_to_dlpack(const relight_value* tensor, DLManagedTensor** managed) {
  return give(managed, [&] {
    Tensor shared = value_of(tensor).as_tensor();
    if (is_read_only(shared)) shared = DeepCopier(shared.stream()).copy(shared).as_tensor();
    return lend<DLManagedTensor>(shared);
  });
}

relight_status relight_from_dlpack_versioned(DLManagedTensorVersioned* managed, void* cuda_stream,
                                             relight_value** tensor) {
  return give(tensor, [&] {
    auto* given = reinterpret_cast<VersionedTensor*>(required(managed, "managed"));
    check(given->major == VersionedTensor::known_major,
          "the tensor is of DLPack {}, but relight knows version 1", given->major);
    const bool is_writable = (given->flags & VersionedTensor::read_only_flag) == 0;
    return take_over(given, is_writable ? 0 : RELIGHT_READ_ONLY, cuda_stream);
  });
}

relight_status relight_to_dlpack_versioned(const relight_value* tensor,
                                           DLManagedTensorVersioned** managed) {
  return give(managed, [&] {
    const Tensor& shared = value_of(tensor).as_tensor();
    const uint64_t flags = is_read_only(shared) ? VersionedTensor::read_only_flag : 0;
    auto* lent = lend<VersionedTensor>(shared);
    lent->flags = flags;
    return reinterpret_cast<DLManagedTensorVersioned*>(lent);
  });
}
