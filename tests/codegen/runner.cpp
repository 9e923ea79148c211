#include "tests/codegen/runner.h"

#include <algorithm>
#include <map>

#include "compiler/cuda/gpu_compiler.h"
#include "compiler/cuda/math_library.h"
#include "runtime/cuda/code.h"
#include "runtime/cuda/queue.h"
#include "runtime/cuda/stream.h"
#include "runtime/formula/math_library.h"
#include "tests/support/device.h"

namespace relight {

bool needs_libdevice(const Step& step) {
  return library_function(step.primitive, step.dtype).has_value();
}

bool can_compile(const Formula& formula) {
  return tested_device == Device::cpu || std::ranges::none_of(formula.steps, needs_libdevice) ||
         find_libdevice().has_value();
}

void run_on_gpu(const Kernel& kernel, std::vector<Slot> slots,
                std::span<const FencedBuffer* const> buffers) {
  const cuda::Gpu& gpu = cuda::Gpu::get();
  cuda::Queue queue(cuda::Stream::get());
  std::map<const FencedBuffer*, std::byte*> copies;
  for (const FencedBuffer* buffer : buffers) {
    std::byte*& copy = copies[buffer];
    if (copy != nullptr) continue;
    gpu.driver().allocate(&copy, std::max<size_t>(buffer->span().size(), 1));
    queue.upload(copy, buffer->span());
    for (Slot& slot : slots) {
      if (slot.pointer == buffer->at(0)) slot.pointer = copy;
    }
  }
  const std::shared_ptr<const cuda::Code> code = compile_for_gpu(gpu, {.kernels = {kernel}});
  const cuda::GpuKernel launcher = {
      code, cuda::GpuKernel::Alone{&code->functions().front(), shape_of(kernel)}};
  launcher.submit(queue, {reinterpret_cast<const int64_t*>(slots.data()), slots.size()}, 0);
  for (const auto& [buffer, copy] : copies) {
    queue.download(buffer->span(), copy);
    gpu.driver().free(copy);
  }
}

}  // namespace relight
