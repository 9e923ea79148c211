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

}  // namespace
}  // namespace fake_cuda
