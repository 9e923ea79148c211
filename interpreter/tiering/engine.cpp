#include "interpreter/tiering/engine.h"

#include <algorithm>

#include "compiler/cuda/gpu_kernel.h"
#include "compiler/pipeline.h"
#include "runtime/cuda/stream.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

KernelCache open_cache(const Options& options) {
  check(options.cache_bytes >= 0, "the cache's size cannot be negative");
  if (!options.use_cache) return {};
  return {options.cache_dir.empty() ? KernelCache::usual_folder() : options.cache_dir,
          options.cache_bytes};
}

Backend make_backend(const Options& options, CpuCompiler& cpu, ConstantPool& constants,
                     const KernelCache& cache) {
  if (options.device == Device::cpu)
    return {.compile = [&cpu](const Kernel& kernel) { return cpu.compile(kernel); },
            .constants = &constants};
  cuda::Stream* stream = &cuda::Stream::get(options.cuda_stream);
  const auto compile = [stream, &cache](const Kernel& kernel) {
    const GpuKernel* loaded = nullptr;
    stream->with_room([&] { loaded = &GpuKernel::get(kernel, cache); });
    return loaded;
  };
  return {Device::cuda, stream, compile};
}

}  // namespace

Engine::Engine(Options engine_options)
    : options(std::move(engine_options)),
      pool(ThreadPool::shared(std::max(options.threads, 0))),
      memory_limit(options.memory_limit > 0 ? make_ref<MemoryLimit>(options.memory_limit)
                                            : nullptr),
      stress(options.fail_guard_every, options.interference),
      cache(open_cache(options)),
      kernels(cache),
      backend(make_backend(options, kernels, constants, cache)),
      gpu_operators(backend.stream != nullptr ? std::make_unique<GpuOperators>(backend) : nullptr) {
  check(options.hot_after >= 0 && options.hot_loop_after >= 0, "a threshold cannot be negative");
  if (!options.disabled_passes.empty()) check_disabled_passes(options.disabled_passes);
}

}  // namespace relight
