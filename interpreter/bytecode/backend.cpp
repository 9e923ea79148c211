#include "interpreter/bytecode/backend.h"

#include "compiler/cpu/cpu_compiler.h"
#include "compiler/cuda/gpu_compiler.h"
#include "interpreter/bytecode/constant_pool.h"
#include "runtime/cuda/stream.h"

namespace relight {
namespace {

Backend cpu_backend(const Target& target, const KernelCache& cache) {
  const auto compiler = std::make_shared<CpuCompiler>(target, cache);
  const auto constants = std::make_shared<ConstantPool>();
  const auto release_unused = [compiler, constants] {
    compiler->unload_unused();
    constants->release_unused();
  };
  return {.target = target,
          .compile = [compiler](const Kernel& kernel) { return compiler->compile(kernel); },
          .compile_region = [compiler](const Region& region) { return compiler->compile(region); },
          .release_unused = release_unused,
          .constants = constants};
}

Backend gpu_backend(const Target& target, const KernelCache& cache, cuda::Stream* stream) {
  const auto compile = [stream, cache](const Kernel& kernel) {
    const cuda::GpuKernel* loaded = nullptr;
    stream->with_room([&] { loaded = &compile_for_gpu(kernel, cache); });
    return loaded;
  };
  return {.target = target, .stream = stream, .compile = compile};
}

}  // namespace

Backend make_backend(const Target& target, const KernelCache& cache, cuda::Stream* stream) {
  return target.is_cpu() ? cpu_backend(target, cache) : gpu_backend(target, cache, stream);
}

}  // namespace relight
