#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Atomics = DeviceFixture;

TEST_F(Atomics, TakeTheLanesOneByOne) {
  const Address data = upload<uint32_t>({0, 0});
  enqueue("atom.global.add.u32 %r0, [%data], %t; red.global.add.f32 [%data+4], 0f3F000000;", data,
          64, 2);
  EXPECT_EQ(word_at(data), 2 * 63 * 32);
  EXPECT_EQ(download<float>(data + 4, 1)[0], 64);
}

TEST_F(Atomics, ExchangeOnlyWhatTheyExpect) {
  const Address data = upload<uint32_t>({5});
  enqueue("add.u32 %r1, %t, 100; atom.global.cas.b32 %r0, [%data], %t, %r1;", data, 32);
  EXPECT_EQ(word_at(data), 105);
}

}  // namespace
}  // namespace fake_cuda
