#include <cstdlib>
#include <thread>

#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Contexts = DeviceFixture;
using Controls = DeviceFixture;

TEST_F(Contexts, AreCurrentInOneThreadOnly) {
  std::thread([&] {
    Handle current{};
    EXPECT_OK(cuCtxGetCurrent(&current));
    EXPECT_EQ(current, Handle::none);
    EXPECT_FAILS(cuStreamSynchronize(stream), Status::invalid_context, "no current context");
    EXPECT_OK(cuCtxPushCurrent_v2(context));
    EXPECT_OK(cuCtxGetCurrent(&current));
    EXPECT_EQ(current, context);
    EXPECT_OK(cuStreamSynchronize(stream));
    EXPECT_OK(cuCtxPopCurrent_v2(nullptr));
    EXPECT_FAILS(cuCtxPopCurrent_v2(nullptr), Status::invalid_context, "no current context");
  }).join();
}

TEST_F(Contexts, LoseEverythingAtTheLastRelease) {
  const Handle old_stream = stream;
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(0));
  EXPECT_FAILS(cuStreamSynchronize(stream), Status::context_is_destroyed, "released");
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_FAILS(cuStreamSynchronize(old_stream), Status::invalid_handle, "no live stream");
}

TEST_F(Contexts, RepeatAFaultForever) {
  EXPECT_FAILS(run("st.global.u32 [%data+1], 0;"), Status::misaligned_address, "kernel test");
  Address address = 0;
  EXPECT_EQ(cuMemAlloc_v2(&address, 4), Status::misaligned_address);
  EXPECT_EQ(cuStreamSynchronize(stream), Status::misaligned_address);
}

TEST_F(Controls, ChooseTheCapability) {
  reopen("FAKE_CUDA_CAPABILITY", "86");
  int major = 0;
  int minor = 0;
  EXPECT_OK(cuDeviceGetAttribute(&major, Attribute::major_capability, 0));
  EXPECT_OK(cuDeviceGetAttribute(&minor, Attribute::minor_capability, 0));
  EXPECT_EQ(major, 8);
  EXPECT_EQ(minor, 6);
  EXPECT_FAILS(cuDeviceGet(&major, 2), Status::invalid_device, "no device 2");
}

TEST_F(Controls, TakeTheDeviceAway) {
  close();
  setenv("FAKE_CUDA_DEVICES", "0", 1);
  EXPECT_EQ(cuInit(0), Status::no_device);
  const char* meaning = nullptr;
  EXPECT_OK(cuGetErrorString(Status::no_device, &meaning));
  EXPECT_STREQ(meaning, "there is no device");
  int device = 0;
  EXPECT_FAILS(cuDeviceGet(&device, 0), Status::not_initialized, "cuInit");
}

TEST_F(Controls, RefuseABadSetting) {
  close();
  setenv("FAKE_CUDA_MEMORY", "4G", 1);
  EXPECT_FAILS(cuInit(0), Status::invalid_value, "FAKE_CUDA_MEMORY must be a number");
}

TEST_F(Controls, FailOneAllocation) {
  fake_cuda_fail_allocation(2);
  Address address = 0;
  EXPECT_OK(cuMemAlloc_v2(&address, 4));
  EXPECT_EQ(cuMemAlloc_v2(&address, 4), Status::out_of_memory);
  EXPECT_OK(cuMemAlloc_v2(&address, 4));
  fake_cuda_fail_allocation(1);
  fake_cuda_fail_allocation(0);
  EXPECT_OK(cuMemAlloc_v2(&address, 4));
}

TEST_F(Controls, FailACallWithoutItsEffect) {
  const Handle kernel = load(module_around(increment));
  const Address data = upload<uint32_t>({0});
  fake_cuda_fail_call("cuLaunchKernel", 1, static_cast<int>(Status::launch_failed));
  EXPECT_EQ(launch(kernel, data), Status::launch_failed);
  EXPECT_OK(launch(kernel, data));
  EXPECT_EQ(word_at(data), 1);
}

TEST_F(Controls, CountCalls) {
  const FakeCudaCounters before = counters();
  const Address data = upload<uint32_t>({0});
  EXPECT_OK(cuMemFree_v2(allocate(100)));
  enqueue(increment, data);
  word_at(data);
  EXPECT_OK(cuStreamSynchronize(stream));
  const auto growth = [&](int64_t FakeCudaCounters::* field) {
    return counters().*field - before.*field;
  };
  EXPECT_EQ(growth(&FakeCudaCounters::allocations), 2);
  EXPECT_EQ(growth(&FakeCudaCounters::frees), 1);
  EXPECT_EQ(growth(&FakeCudaCounters::live_bytes), 4);
  EXPECT_EQ(growth(&FakeCudaCounters::module_loads), 1);
  EXPECT_EQ(growth(&FakeCudaCounters::kernel_launches), 1);
  EXPECT_EQ(growth(&FakeCudaCounters::host_to_device_copies), 1);
  EXPECT_EQ(growth(&FakeCudaCounters::device_to_host_copies), 1);
  EXPECT_EQ(growth(&FakeCudaCounters::synchronizations), 2);
}

}  // namespace
}  // namespace fake_cuda
