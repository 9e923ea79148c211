// The part of the CUDA Driver API that relight calls. Building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "runtime/cuda/library.h"

namespace relight::cuda {

using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using NodeHandle = struct OpaqueNode*;
using ExecutableHandle = struct OpaqueExecutable*;
using UserObjectHandle = struct OpaqueUserObject*;

inline constexpr int out_of_memory_status = 2;

// The flags that relight passes.
inline constexpr unsigned non_blocking_stream = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr unsigned destructor_without_waiting = 1;
inline constexpr unsigned move_references = 1;

enum class Attribute : int { major_capability = 75, minor_capability = 76 };
enum class PointerAttribute : int { device_ordinal = 9 };
enum class JitOption : int { error_log = 5, error_log_size = 6 };
enum class CaptureMode : int { global = 0, relaxed = 2 };
enum class CaptureStatus : int { none = 0, active = 1 };

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
struct KernelNode {
  FunctionHandle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes = 0;
  void** parameters;
  void** extra = nullptr;
};

/// A name without its `_v2` would give a function with 32-bit sizes.
struct Driver {
  /// Opens the library. Fails where there is no driver or no device.
  static const Driver& get();

  Library library{
      {"libcuda.so.1"}, out_of_memory_status, [this](int status) { return describe(status); }};

  Entry<int, const char**> error_string{library, "cuGetErrorString"};
  Entry<unsigned> init{library, "cuInit"};
  Entry<int*, int> get_device{library, "cuDeviceGet"};
  Entry<int*, Attribute, int> get_attribute{library, "cuDeviceGetAttribute"};
  Entry<ContextHandle*, int> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  Entry<ContextHandle> push_context{library, "cuCtxPushCurrent_v2"};
  Entry<ContextHandle*> pop_context{library, "cuCtxPopCurrent_v2"};

  Entry<std::byte**, size_t> allocate{library, "cuMemAlloc_v2"};
  Entry<std::byte*> free{library, "cuMemFree_v2"};
  Entry<void**, size_t, unsigned> allocate_pinned{library, "cuMemHostAlloc"};
  Entry<void*, PointerAttribute, const void*> get_pointer_attribute{library,
                                                                    "cuPointerGetAttribute"};
  Entry<std::byte*, const void*, size_t, StreamHandle> upload{library, "cuMemcpyHtoDAsync_v2"};
  Entry<void*, const std::byte*, size_t, StreamHandle> download{library, "cuMemcpyDtoHAsync_v2"};
  Entry<std::byte*, const std::byte*, size_t, StreamHandle> copy{library, "cuMemcpyDtoDAsync_v2"};
  Entry<std::byte*, unsigned char, size_t, StreamHandle> fill{library, "cuMemsetD8Async"};

  Entry<StreamHandle*, unsigned> create_stream{library, "cuStreamCreate"};
  Entry<StreamHandle, ContextHandle*> get_stream_context{library, "cuStreamGetCtx"};
  Entry<StreamHandle> synchronize{library, "cuStreamSynchronize"};
  Entry<EventHandle*, unsigned> create_event{library, "cuEventCreate"};
  Entry<EventHandle, StreamHandle> record_event{library, "cuEventRecord"};
  Entry<StreamHandle, EventHandle, unsigned> wait_for_event{library, "cuStreamWaitEvent"};

  Entry<ModuleHandle*, const char*, unsigned, JitOption*, void**> load_module{library,
                                                                              "cuModuleLoadDataEx"};
  Entry<ModuleHandle> unload_module{library, "cuModuleUnload"};
  Entry<FunctionHandle*, ModuleHandle, const char*> get_function{library, "cuModuleGetFunction"};
  /// The grid's three sizes, the block's three, and the bytes of dynamic shared memory.
  Entry<FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
        StreamHandle, void**, void**>
      launch_kernel{library, "cuLaunchKernel"};

  Entry<CaptureMode*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  /// The status, the capture's number, its graph, and the nodes that come last so far.
  Entry<StreamHandle, CaptureStatus*, uint64_t*, GraphHandle*, const NodeHandle**, size_t*>
      get_capture{library, "cuStreamGetCaptureInfo_v2"};
  Entry<UserObjectHandle*, void*, void (*)(void*), unsigned, unsigned> create_user_object{
      library, "cuUserObjectCreate"};
  Entry<GraphHandle, UserObjectHandle, unsigned, unsigned> retain_user_object{
      library, "cuGraphRetainUserObject"};

  Entry<GraphHandle*, unsigned> create_graph{library, "cuGraphCreate"};
  Entry<NodeHandle*, GraphHandle, const NodeHandle*, size_t, const KernelNode*> add_kernel_node{
      library, "cuGraphAddKernelNode"};
  Entry<ExecutableHandle*, GraphHandle, unsigned long long> instantiate{
      library, "cuGraphInstantiateWithFlags"};
  Entry<ExecutableHandle, NodeHandle, const KernelNode*> update_kernel_node{
      library, "cuGraphExecKernelNodeSetParams"};
  Entry<ExecutableHandle, StreamHandle> launch_graph{library, "cuGraphLaunch"};
  Entry<GraphHandle> destroy_graph{library, "cuGraphDestroy"};
  Entry<ExecutableHandle> destroy_executable{library, "cuGraphExecDestroy"};

  std::string describe(int status) const {
    const char* text = nullptr;
    return error_string.attempt(status, &text) == 0 ? text : "error " + std::to_string(status);
  }
};

}  // namespace relight::cuda
