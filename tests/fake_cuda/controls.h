#pragma once

#include <cstdint>

// What the stand-in libcuda.so.1 exports beyond the Driver API. Tests find these with dlsym, and
// their absence tells a real driver.
extern "C" {

/// Calls that succeeded. A captured call counts once, however often it replays.
struct FakeCudaCounters {
  int64_t kernel_launches;
  int64_t graph_launches;
  int64_t gemms;
  /// Of a stream, and copies from the device to the host.
  int64_t synchronizations;
  int64_t host_to_device_copies;
  int64_t device_to_host_copies;
  int64_t module_loads;
  int64_t allocations;
  int64_t frees;
  /// Allocated with cuMemAlloc and not yet freed.
  int64_t live_bytes;
};

void fake_cuda_read_counters(FakeCudaCounters* counters);

/// Makes the `nth` cuMemAlloc from now run out of memory, once. 1 is the next, and 0 cancels.
void fake_cuda_fail_allocation(int64_t nth);

/// Makes the `nth` call of an entry point from now do nothing and return `status`, once. The name
/// is the symbol's, as in "cuMemAlloc_v2", and may be one of cuBLAS. `nth` is as above.
void fake_cuda_fail_call(const char* function, int64_t nth, int status);
}
