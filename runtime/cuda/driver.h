#pragma once

// The part of the CUDA Driver API that relight calls. Building needs no toolkit.

#include <cstddef>

#include "runtime/cuda/library.h"

namespace relight::cuda {

using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using GraphHandle = struct OpaqueGraph*;
using ExecutableHandle = struct OpaqueExecutable*;

inline constexpr int out_of_memory_status = 2;
inline constexpr unsigned non_blocking_stream = 1;

enum class Attribute : int { major_capability = 75, minor_capability = 76 };
enum class JitOption : int { error_log = 5, error_log_size = 6 };
enum class CaptureMode : int { thread_only = 1, relaxed = 2 };

/// A name without its `_v2` would give a function with 32-bit sizes.
struct Driver {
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
  Entry<std::byte*, const std::byte*, size_t, StreamHandle> upload{library, "cuMemcpyHtoDAsync_v2"};
  Entry<std::byte*, const std::byte*, size_t, StreamHandle> download{library,
                                                                     "cuMemcpyDtoHAsync_v2"};

  Entry<StreamHandle*, unsigned> create_stream{library, "cuStreamCreate"};
  Entry<StreamHandle> synchronize{library, "cuStreamSynchronize"};

  Entry<ModuleHandle*, const char*, unsigned, JitOption*, void**> load_module{library,
                                                                              "cuModuleLoadDataEx"};
  Entry<FunctionHandle*, ModuleHandle, const char*> get_function{library, "cuModuleGetFunction"};
  /// The grid's three sizes, the block's three, and the bytes of dynamic shared memory.
  Entry<FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
        StreamHandle, void**, void**>
      launch_kernel{library, "cuLaunchKernel"};

  Entry<CaptureMode*> exchange_capture_mode{library, "cuThreadExchangeStreamCaptureMode"};
  Entry<StreamHandle, CaptureMode> begin_capture{library, "cuStreamBeginCapture_v2"};
  Entry<StreamHandle, GraphHandle*> end_capture{library, "cuStreamEndCapture"};
  Entry<ExecutableHandle*, GraphHandle, unsigned long long> instantiate{
      library, "cuGraphInstantiateWithFlags"};
  Entry<ExecutableHandle, StreamHandle> launch_graph{library, "cuGraphLaunch"};
  Entry<GraphHandle> destroy_graph{library, "cuGraphDestroy"};
  Entry<ExecutableHandle> destroy_executable{library, "cuGraphExecDestroy"};

  std::string describe(int status) const {
    const char* text = nullptr;
    return error_string.attempt(status, &text) == 0 ? text : "error " + std::to_string(status);
  }
};

}  // namespace relight::cuda
