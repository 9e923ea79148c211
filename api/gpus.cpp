#include "api/boundary.h"
#include "runtime/cuda/stream.h"

using namespace relight;
using namespace relight::api;

int32_t relight_gpu_count() {
  int32_t count = 0;
  give(&count, cuda::Gpu::count);
  return count;
}

void relight_trim_gpu_memory() { guarded(cuda::Stream::trim_all); }

relight_status relight_set_gpu_allocator(const relight_gpu_allocator* allocator) {
  return guarded([&] {
    if (allocator == nullptr) return cuda::set_host_allocator({});
    check(allocator->allocate != nullptr && allocator->free != nullptr,
          "an allocator needs both of its functions");
    cuda::set_host_allocator({allocator->allocate, allocator->free, allocator->context});
  });
}
