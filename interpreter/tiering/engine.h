#pragma once

#include "compiler/cache/kernel_cache.h"
#include "interpreter/bytecode/interpreter.h"
#include "interpreter/gpu/gpu_operators.h"
#include "interpreter/tiering/compile_queue.h"
#include "runtime/memory/memory_limit.h"
#include "runtime/support/thread_pool.h"

namespace relight {

KernelCache open_cache(const Options& options);

/// What the methods of one module share.
struct Engine {
  /// Fails on an option that is out of range.
  explicit Engine(Options engine_options);

  /// The observer, or null if nobody listens.
  const Observer* observer() const { return options.observer ? &options.observer : nullptr; }

  /// What a thread needs in order to run or compile the module's methods.
  DeviceScope device_scope() const {
    return DeviceScope(device_of(backend.stream), backend.target.uses_tensor_cores);
  }

  /// Whether there is a code generator, and the host wants it used.
  const bool has_compiler;
  /// Its `jit` is off only if no call can get optimized code, not even from a pack.
  const Options options;
  const std::shared_ptr<ThreadPool> pool;
  /// It is null where the host has set no limit.
  const Ref<MemoryLimit> memory_limit;
  std::atomic<bool> may_compile = has_compiler;
  /// The elements of the tensors that the model was loaded with.
  int64_t weight_count = 0;
  GuardStress stress;
  const KernelCache cache;
  /// On the CPU, only the jobs of `compiler` use it, and they run one at a time.
  const Backend backend;
  /// It ends behind all that holds memory of the stream.
  const cuda::Stream::Use stream_use{backend.stream};
  /// Only a module on a GPU has these.
  const std::unique_ptr<GpuOperators> gpu_operators;
  CompileQueue compiler{options.verify};
};

}  // namespace relight
