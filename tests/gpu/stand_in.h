#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "tests/fake_cuda/controls.h"

namespace relight {

template <class Function>
Function* control(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name));
}

/// For tests of what only the stand-in can count or stage.
class OnStandIn : public testing::Test {
 protected:
  void SetUp() override {
    if (read_counters_ == nullptr) GTEST_SKIP() << "needs the stand-in driver";
    restart_counts();
  }

  void restart_counts() { read_counters_(&start_); }
  int64_t count(int64_t FakeCudaCounters::* counter) const {
    FakeCudaCounters now{};
    read_counters_(&now);
    return now.*counter - start_.*counter;
  }
  static void fail_call(const char* function, int64_t nth, int status) {
    control<decltype(fake_cuda_fail_call)>("fake_cuda_fail_call")(function, nth, status);
  }

 private:
  decltype(fake_cuda_read_counters)* read_counters_ =
      control<decltype(fake_cuda_read_counters)>("fake_cuda_read_counters");
  FakeCudaCounters start_{};
};

}  // namespace relight
