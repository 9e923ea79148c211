#include "tests/codegen/runner.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "compiler/cuda/gpu_compiler.h"
#include "runtime/cuda/stream.h"
#include "runtime/formula/math_library.h"
#include "tests/support/device.h"

namespace relight {

bool needs_libdevice(const Step& step) {
  return step.primitive == Primitive::sin || step.primitive == Primitive::cos ||
         library_function(step.primitive, step.dtype).has_value();
}

bool can_compile(const Formula& formula) {
  return tested_device == Device::cpu || std::ranges::none_of(formula.steps, needs_libdevice) ||
         std::filesystem::exists(cuda_home() + "/nvvm");
}

void run_on_gpu(const Kernel& kernel, std::vector<Slot> slots,
                std::span<const FencedBuffer* const> buffers) {
  const cuda::Gpu& gpu = cuda::Gpu::get();
  const cuda::Gpu::Current current(gpu);
  cuda::Stream& stream = cuda::Stream::get();
  std::map<const FencedBuffer*, std::byte*> copies;
  for (const FencedBuffer* buffer : buffers) {
    std::byte*& copy = copies[buffer];
    if (copy != nullptr) continue;
    gpu.driver().allocate(&copy, std::max<size_t>(buffer->span().size(), 1));
    stream.upload(copy, buffer->span());
    for (Slot& slot : slots) {
      if (slot.pointer == buffer->at(0)) slot.pointer = copy;
    }
  }
  compile_for_gpu(kernel).enqueue(stream,
                                  {reinterpret_cast<const int64_t*>(slots.data()), slots.size()});
  stream.synchronize();
  for (const auto& [buffer, copy] : copies) {
    stream.download(buffer->span(), copy);
    gpu.driver().free(copy);
  }
}

}  // namespace relight
