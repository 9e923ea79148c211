#pragma once

#include <array>
#include <cstddef>

#include "tests/fake_cuda/error.h"
#include "tests/fake_cuda/memory.h"

namespace fake_cuda {

/// Stands for each of the API's opaque pointers. Only a stream's value is used twice.
enum class Handle : uintptr_t { none };

/// CUdevice_attribute.
enum class Attribute : int { major_capability = 75, minor_capability = 76 };

/// CUjit_option.
enum class JitOption : int { error_log = 5, error_log_size = 6 };

/// CUstreamCaptureMode.
enum class CaptureMode : int { global, this_thread, relaxed };

/// CUstreamCaptureStatus.
enum class CaptureStatus : int { none, active, invalidated };

/// CUpointer_attribute.
enum class PointerAttribute : int { device_ordinal = 9 };

/// CUDA_KERNEL_NODE_PARAMS_v1.
struct KernelParameters {
  Handle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

/// CU_STREAM_NON_BLOCKING.
inline constexpr unsigned non_blocking = 1;

// The part of the Driver API that the stand-in has, in types of the same ABI.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

Status cuInit(unsigned flags);
Status cuGetErrorString(Status status, const char** meaning);

Status cuDeviceGet(int* device, int ordinal);
Status cuDeviceGetAttribute(int* value, Attribute attribute, int device);

Status cuDevicePrimaryCtxRetain(Handle* context, int device);
Status cuDevicePrimaryCtxRelease_v2(int device);
Status cuCtxPushCurrent_v2(Handle context);
Status cuCtxPopCurrent_v2(Handle* context);
Status cuCtxGetCurrent(Handle* context);
Status cuCtxSynchronize();

Status cuMemAlloc_v2(Address* address, size_t size);
Status cuMemFree_v2(Address address);
Status cuMemHostAlloc(void** pointer, size_t size, unsigned flags);
Status cuPointerGetAttribute(void* value, PointerAttribute attribute, Address address);
Status cuMemcpyHtoDAsync_v2(Address to, const void* from, size_t size, Handle stream);
Status cuMemcpyDtoHAsync_v2(void* to, Address from, size_t size, Handle stream);
Status cuMemcpyDtoDAsync_v2(Address to, Address from, size_t size, Handle stream);
Status cuMemsetD8Async(Address to, unsigned char value, size_t size, Handle stream);

Status cuStreamCreate(Handle* stream, unsigned flags);
Status cuStreamDestroy_v2(Handle stream);
Status cuStreamSynchronize(Handle stream);
Status cuStreamGetCtx(Handle stream, Handle* context);
Status cuEventCreate(Handle* event, unsigned flags);
Status cuEventRecord(Handle event, Handle stream);
Status cuStreamWaitEvent(Handle stream, Handle event, unsigned flags);

Status cuModuleLoadDataEx(Handle* module, const void* image, unsigned option_count,
                          const JitOption* options, void** values);
Status cuModuleUnload(Handle module);
Status cuModuleGetFunction(Handle* function, Handle module, const char* name);
Status cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      Handle stream, void** arguments, void** extra);

Status cuStreamBeginCapture_v2(Handle stream, CaptureMode mode);
Status cuStreamEndCapture(Handle stream, Handle* graph);
Status cuStreamGetCaptureInfo_v2(Handle stream, CaptureStatus* status, uint64_t* number,
                                 Handle* graph, const Handle** last_nodes, size_t* last_count);
Status cuThreadExchangeStreamCaptureMode(CaptureMode* mode);

Status cuGraphCreate(Handle* graph, unsigned flags);
Status cuGraphAddKernelNode(Handle* node, Handle graph, const Handle* dependencies, size_t count,
                            const KernelParameters* parameters);
Status cuGraphExecKernelNodeSetParams(Handle executable, Handle node,
                                      const KernelParameters* parameters);
Status cuUserObjectCreate(Handle* object, void* pointer, void (*destroy)(void*),
                          unsigned references, unsigned flags);
Status cuGraphRetainUserObject(Handle graph, Handle object, unsigned references, unsigned flags);
Status cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long flags);
Status cuGraphLaunch(Handle executable, Handle stream);
Status cuGraphDestroy(Handle graph);
Status cuGraphExecDestroy(Handle executable);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fake_cuda
