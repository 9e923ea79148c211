#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

class Streams : public DeviceFixture {
 protected:
  /// What one stream reads after another was told to turn a 0 into a 1.
  uint32_t seen_across(Handle writer, Handle reader) {
    const Address data = upload<uint32_t>({0});
    EXPECT_OK(cuStreamSynchronize(stream));
    stream = writer;
    enqueue(increment, data);
    stream = reader;
    return word_at(data);
  }
};

TEST_F(Streams, DoNotWaitForEachOther) {
  EXPECT_EQ(seen_across(create_stream(), create_stream()), 0);
  EXPECT_EQ(seen_across(create_stream(0), create_stream(0)), 0);
  EXPECT_EQ(seen_across(create_stream(), Handle::none), 0);
  EXPECT_EQ(seen_across(Handle::none, create_stream()), 0);
}

TEST_F(Streams, TakeTurnsWithTheLegacyStreamIfBlocking) {
  EXPECT_EQ(seen_across(create_stream(0), Handle::none), 1);
  EXPECT_EQ(seen_across(Handle{1}, create_stream(0)), 1);
}

TEST_F(Streams, KeepTheirOrderBeyondAFullQueue) {
  const Handle kernel = load(module_around(increment));
  const Address data = upload<uint32_t>({0});
  for (int i = 0; i < 5000; ++i) EXPECT_OK(launch(kernel, data));
  EXPECT_EQ(word_at(data), 5000);
}

TEST_F(Streams, FinishTheirWorkWhenDestroyed) {
  const Address data = upload<uint32_t>({4});
  enqueue(increment, data);
  EXPECT_OK(cuStreamDestroy_v2(stream));
  EXPECT_FAILS(cuStreamSynchronize(stream), Status::invalid_handle, "no live stream");
  stream = create_stream();
  EXPECT_EQ(word_at(data), 5);
}

TEST_F(Streams, WaitForAnEventAsItWasRecorded) {
  const Address data = upload<uint32_t>({0});
  Handle event{};
  EXPECT_OK(cuEventCreate(&event, 0));
  enqueue(increment, data);
  EXPECT_OK(cuEventRecord(event, stream));
  enqueue(increment, data);
  stream = create_stream();
  EXPECT_OK(cuStreamWaitEvent(stream, event, 0));
  EXPECT_EQ(word_at(data), 1);
}

TEST_F(Streams, InheritTheHandlesOfDestroyedOnes) {
  EXPECT_OK(cuStreamDestroy_v2(stream));
  EXPECT_EQ(create_stream(), stream);
}

TEST_F(Streams, CopyPinnedMemoryOnlyWhenTheirTurnComes) {
  uint32_t* pinned = nullptr;
  EXPECT_OK(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), 8, 0));
  const Address data = allocate(4);
  pinned[0] = pinned[1] = 1;
  EXPECT_OK(cuMemcpyHtoDAsync_v2(data, &pinned[0], 4, stream));
  EXPECT_OK(cuMemcpyDtoHAsync_v2(&pinned[1], data, 4, stream));
  pinned[0] = 2;
  EXPECT_EQ(pinned[1], 1);
  EXPECT_OK(cuStreamSynchronize(stream));
  EXPECT_EQ(pinned[1], 2);
}

TEST_F(Streams, BelongToOneDeviceAsMemoryDoes) {
  const Address data = allocate(4);
  Handle other{};
  EXPECT_OK(cuDevicePrimaryCtxRetain(&other, 1));
  EXPECT_OK(cuCtxPushCurrent_v2(other));
  Handle owner{};
  EXPECT_OK(cuStreamGetCtx(stream, &owner));
  EXPECT_EQ(owner, context);
  EXPECT_FAILS(cuStreamSynchronize(stream), Status::invalid_handle, "no live stream");
  EXPECT_FAILS(cuMemsetD8Async(data, 0, 4, Handle::none), Status::invalid_value, "out of bounds");
  int ordinal = 0;
  EXPECT_OK(cuPointerGetAttribute(&ordinal, PointerAttribute::device_ordinal, allocate(4)));
  EXPECT_EQ(ordinal, 1);
  EXPECT_OK(cuCtxPopCurrent_v2(nullptr));
  EXPECT_OK(cuDevicePrimaryCtxRelease_v2(1));
}

}  // namespace
}  // namespace fake_cuda
