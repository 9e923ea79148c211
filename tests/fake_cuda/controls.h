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
  /// The kernels and products that the device has been given, with each launch of a graph anew.
  int64_t commands;
  int64_t node_updates;
  /// Of a stream, and copies from the device to pageable memory.
  int64_t synchronizations;
  /// The calls that held the host up for work of the device's.
  int64_t waits;
  int64_t host_to_device_copies;
  int64_t device_to_host_copies;
  int64_t module_loads;
  int64_t module_unloads;
  int64_t allocations;
  int64_t frees;
  /// Allocated with cuMemAlloc and not yet freed.
  int64_t live_bytes;
};

void fake_cuda_read_counters(FakeCudaCounters* counters);

/// What the accesses of kernels would cost, counted for each instruction of each warp.
struct FakeCudaTraffic {
  /// The different bytes of global memory that the lanes name, and the 32-byte sectors with those.
  int64_t bytes;
  int64_t sectors;
  /// The extra turns that shared memory takes because lanes name different words of one bank.
  int64_t bank_conflicts;
};

/// Has the kernels that run from now on add to `traffic`, or with null stops that.
void fake_cuda_count_traffic(FakeCudaTraffic* traffic);

/// Makes the `nth` cuMemAlloc from now run out of memory, once. 1 is the next, and 0 cancels.
void fake_cuda_fail_allocation(int64_t nth);

/// Makes the `nth` call of an entry point from now do nothing and return `status`, once. The name
/// is the symbol's, as in "cuMemAlloc_v2", and may be one of cuBLAS. `nth` is as above.
void fake_cuda_fail_call(const char* function, int64_t nth, int status);
}
