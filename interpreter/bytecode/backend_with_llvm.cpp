#include "compiler/cpu/cpu_compiler.h"
#include "compiler/cuda/gpu_compiler.h"
#include "interpreter/bytecode/backend.h"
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

/// The CPU's code is for the host to follow the loops that run on the GPU.
Backend gpu_backend(const Target& target, const KernelCache& cache, cuda::Stream* stream) {
  Backend backend = cpu_backend(Target::host(1), cache);
  backend.target = target;
  backend.stream = stream;
  backend.compile = nullptr;
  backend.constants = nullptr;
  backend.compile_program = [stream, cache](const GpuProgram& program) {
    std::shared_ptr<const cuda::Code> code;
    cuda::Stream::with_room([&] { code = compile_for_gpu(stream->gpu(), program, cache); });
    return code;
  };
  backend.shape_of = shape_of;
  backend.replays = true;
  return backend;
}

}  // namespace

bool can_generate_code() { return true; }

Backend make_backend(const Target& target, const KernelCache& cache, cuda::Stream* stream) {
  return target.is_cpu() ? cpu_backend(target, cache) : gpu_backend(target, cache, stream);
}

}  // namespace relight
