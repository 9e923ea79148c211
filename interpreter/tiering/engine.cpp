#include "interpreter/tiering/engine.h"

#include <algorithm>

#include "compiler/pipeline.h"
#include "runtime/cuda/stream.h"
#include "runtime/support/error.h"

namespace relight {
namespace {

Options with_tiers(Options options, bool has_compiler) {
  if (!has_compiler) options.jit = options.precompiled.empty() ? JitMode::off : JitMode::blocking;
  return options;
}

Backend choose_backend(const Options& options, const ThreadPool& pool, const KernelCache& cache) {
  if (options.device == Device::cuda) {
    check(can_generate_code(), "this is the small build of relight, which cannot use a GPU");
    constexpr int least_capability_for_tensor_cores = 80;
    const cuda::Gpu& gpu = cuda::Gpu::get(options.cuda_device);
    Target target = Target::gpu();
    target.uses_tensor_cores =
        options.tensor_cores && gpu.compute_capability() >= least_capability_for_tensor_cores;
    return make_backend(target, cache, &cuda::Stream::get(gpu, options.cuda_stream));
  }
  return make_backend(options.target.value_or(Target::host(pool.threads())), cache);
}

}  // namespace

KernelCache open_cache(const Options& options) {
  check(options.cache_bytes >= 0, "the cache's size cannot be negative");
  if (!options.use_cache) return {};
  return {options.cache_dir.empty() ? KernelCache::usual_folder() : options.cache_dir,
          options.cache_bytes};
}

Engine::Engine(Options engine_options)
    : has_compiler(can_generate_code() && engine_options.jit != JitMode::off),
      options(with_tiers(std::move(engine_options), has_compiler)),
      pool(ThreadPool::shared(std::max(options.threads, 0))),
      memory_limit(options.memory_limit > 0 ? make_ref<MemoryLimit>(options.memory_limit)
                                            : nullptr),
      stress(options.fail_guard_every, options.interference),
      cache(open_cache(options)),
      backend(choose_backend(options, *pool, cache)),
      gpu_operators(backend.stream != nullptr
                        ? std::make_unique<GpuOperators>(backend, options.defers_index_errors)
                        : nullptr) {
  check(options.hot_after >= 0 && options.hot_loop_after >= 0, "a threshold cannot be negative");
  if (!options.disabled_passes.empty()) check_disabled_passes(options.disabled_passes);
}

}  // namespace relight
