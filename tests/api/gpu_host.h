#pragma once

// A host that uses CUDA itself: on a real GPU where there is one, and otherwise on the stand-in.

#include <dlfcn.h>

#include "tests/api/support.h"
#include "tests/fake_cuda/controls.h"
#include "tests/fake_cuda/driver/api.h"

/// Calls a function of the driver's, which must succeed.
#define DRIVER(function, ...) \
  EXPECT_EQ(                  \
      static_cast<int>(GpuHost::find<decltype(fake_cuda::function)>(#function)(__VA_ARGS__)), 0)

namespace relight {

using fake_cuda::Address;
using fake_cuda::CaptureMode;
using fake_cuda::Handle;

class GpuHost : public testing::Test {
 public:
  template <class Function>
  static Function* find(const char* name) {
    return reinterpret_cast<Function*>(dlsym(library(), name));
  }

 protected:
  void SetUp() override {
    DRIVER(cuInit, 0);
    enter(0);
  }
  void TearDown() override { leave(); }

  static void enter(int device) {
    Handle context{};
    DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    DRIVER(cuCtxPushCurrent_v2, context);
  }
  static void leave() {
    Handle context{};
    DRIVER(cuCtxPopCurrent_v2, &context);
  }

  static bool is_stand_in() { return dlsym(library(), "fake_cuda_read_counters") != nullptr; }
  static FakeCudaCounters counters() {
    FakeCudaCounters now{};
    find<decltype(fake_cuda_read_counters)>("fake_cuda_read_counters")(&now);
    return now;
  }

  /// It does not take turns with the default stream, as none of PyTorch's side streams does.
  static Handle new_stream() {
    Handle stream{};
    DRIVER(cuStreamCreate, &stream, fake_cuda::non_blocking);
    return stream;
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's handles are pointers.
  static void* pointer(auto handle) { return reinterpret_cast<void*>(handle); }
  static Address address_of(const Value& tensor) {
    return reinterpret_cast<Address>(tensor.as_tensor().memory().data);
  }
  static Options on(Handle stream, int device = 0) {
    return {.jit = Jit::blocking,
            .device = Device::cuda,
            .cuda_stream = pointer(stream),
            .cuda_device = device};
  }

  static Address allocate(size_t floats) {
    Address memory = 0;
    DRIVER(cuMemAlloc_v2, &memory, floats * sizeof(float));
    return memory;
  }
  static Tensor wrap(Address memory, Span<int64_t> sizes, Handle stream,
                     std::shared_ptr<const void> owner = nullptr) {
    return Tensor::wrap({.data = pointer(memory),
                         .dtype = RELIGHT_FLOAT32,
                         .rank = static_cast<int32_t>(sizes.size()),
                         .sizes = sizes.data(),
                         .device = RELIGHT_CUDA,
                         .cuda_stream = pointer(stream)},
                        std::move(owner));
  }
  /// Only queues the copy.
  static void write(Address to, const std::vector<float>& numbers, Handle stream) {
    DRIVER(cuMemcpyHtoDAsync_v2, to, numbers.data(), numbers.size() * sizeof(float), stream);
  }
  /// Waits for this stream alone.
  static std::vector<float> read(Address from, size_t count, Handle stream) {
    std::vector<float> numbers(count);
    DRIVER(cuMemcpyDtoHAsync_v2, numbers.data(), from, count * sizeof(float), stream);
    DRIVER(cuStreamSynchronize, stream);
    return numbers;
  }

 private:
  /// Once the libraries are loaded, relight finds them by name.
  static void* library() {
    static void* const opened = [] {
      if (void* real = dlopen("libcuda.so.1", RTLD_NOW)) {
        if (reinterpret_cast<int (*)(unsigned)>(dlsym(real, "cuInit"))(0) == 0) return real;
        dlclose(real);
      }
      void* stand_in = dlopen(RELIGHT_STAND_IN, RTLD_NOW);
      dlopen(RELIGHT_STAND_IN_BLAS, RTLD_NOW);
      return stand_in;
    }();
    return opened;
  }
};

}  // namespace relight
