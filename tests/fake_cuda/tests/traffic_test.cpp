#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

class Traffic : public DeviceFixture {
 protected:
  /// What one warp's `body` costs.
  FakeCudaTraffic of(const std::string& body) {
    FakeCudaTraffic traffic{};
    fake_cuda_count_traffic(&traffic);
    const Handle kernel = load(module_around(body, ".shared .align 16 .b8 tile[8192];"));
    EXPECT_OK(launch(kernel, allocate(8192), 32));
    EXPECT_OK(cuStreamSynchronize(stream));
    fake_cuda_count_traffic(nullptr);
    return traffic;
  }

  int64_t sectors_with_step(int bytes) {
    return of(message("mad.wide.u32 %d0, %t, {}, %data; ld.global.u32 %r0, [%d0];", bytes)).sectors;
  }

  int64_t conflicts_with_step(int bytes, const char* load = "ld.shared.u32 %r0") {
    return of(message("mov.u64 %d1, tile; mad.wide.u32 %d0, %t, {}, %d1; {}, [%d0];", bytes, load))
        .bank_conflicts;
  }
};

TEST_F(Traffic, CountsTheSectorsThatAWarpTouches) {
  EXPECT_EQ(sectors_with_step(0), 1);
  EXPECT_EQ(sectors_with_step(4), 4);
  EXPECT_EQ(sectors_with_step(128), 32);
}

TEST_F(Traffic, CountsTheExtraTurnsOfSharedMemory) {
  EXPECT_EQ(conflicts_with_step(0), 0);
  EXPECT_EQ(conflicts_with_step(4), 0);
  EXPECT_EQ(conflicts_with_step(8), 1);
  EXPECT_EQ(conflicts_with_step(128), 31);
  EXPECT_EQ(conflicts_with_step(132), 0);
  EXPECT_EQ(conflicts_with_step(16, "ld.shared.v4.u32 {%r0, %r1, %r2, %r3}"), 0);
}

TEST_F(Traffic, IsNoneWhereLaunchesAreStubbedOut) {
  reopen("FAKE_CUDA_STUB_LAUNCHES", "1");
  const int64_t before = counters().commands;
  EXPECT_EQ(sectors_with_step(4), 0);
  EXPECT_EQ(counters().commands, before + 1);
}

}  // namespace
}  // namespace fake_cuda
