#include "tests/fake_cuda/controls.h"

#include "tests/fake_cuda/driver/driver.h"

using fake_cuda::driver;

void fake_cuda_read_counters(FakeCudaCounters* counters) {
  const std::lock_guard lock(driver().mutex);
  *counters = driver().counters;
  for (const fake_cuda::Device& device : driver().devices) {
    if (device.context) counters->live_bytes += device.context->allocated_bytes;
  }
}

void fake_cuda_count_traffic(FakeCudaTraffic* traffic) {
  const std::lock_guard lock(driver().mutex);
  driver().traffic = traffic;
}

void fake_cuda_fail_allocation(int64_t nth) {
  fake_cuda_fail_call("cuMemAlloc_v2", nth, static_cast<int>(fake_cuda::Status::out_of_memory));
}

void fake_cuda_fail_call(const char* function, int64_t nth, int status) {
  const std::lock_guard lock(driver().mutex);
  if (nth > 0) {
    driver().injected_failures[function] = {nth, status};
  } else {
    driver().injected_failures.erase(function);
  }
}
