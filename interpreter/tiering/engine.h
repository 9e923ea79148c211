#pragma once

#include "compiler/cache/kernel_cache.h"
#include "compiler/cpu/cpu_compiler.h"
#include "interpreter/bytecode/constant_pool.h"
#include "interpreter/bytecode/interpreter.h"
#include "interpreter/gpu/gpu_operators.h"
#include "interpreter/tiering/compile_queue.h"
#include "runtime/memory/memory_limit.h"
#include "runtime/support/thread_pool.h"

namespace relight {

/// What the methods of one module share.
struct Engine {
  /// Fails on an option that is out of range.
  explicit Engine(Options engine_options);

  /// Null if nobody listens.
  const Observer* observer() const { return options.observer ? &options.observer : nullptr; }

  const Options options;
  const std::shared_ptr<ThreadPool> pool;
  /// Null for none.
  const Ref<MemoryLimit> memory_limit;
  std::atomic<bool> may_compile = true;
  GuardStress stress;
  const KernelCache cache;
  /// These two are used only by the jobs of `compiler`, which run one at a time.
  CpuCompiler kernels;
  ConstantPool constants;
  const Backend backend;
  /// Null on the CPU.
  const std::unique_ptr<GpuOperators> gpu_operators;
  CompileQueue compiler{options.verify};
};

}  // namespace relight
