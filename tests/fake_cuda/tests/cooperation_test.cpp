#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Barriers = DeviceFixture;
using Shuffles = DeviceFixture;

constexpr const char* cells = ".shared .align 4 .b8 cells[512];";
constexpr const char* own_cell = "mov.u32 %r1, cells; mad.lo.u32 %r2, %t, 4, %r1;";

std::string reversal(const char* barrier) {
  return message(R"({} st.shared.u32 [%r2], %t; {}
    mad.lo.s32 %r2, %t, -4, %r1; ld.shared.u32 %r0, [%r2+508];)",
                 own_cell, barrier);
}

TEST_F(Barriers, MakeWritesVisibleAcrossWarps) {
  EXPECT_EQ(results(reversal("bar.sync 0;"), 128, cells),
            tabulate(128, [](uint32_t t) { return 127 - t; }));
}

TEST_F(Barriers, AreMissedWhenLeftOut) {
  EXPECT_EQ(results(reversal(""), 128, cells)[0], 0xffffffff);
}

TEST_F(Barriers, HoldInEveryRoundOfALoop) {
  const std::string tree_sum = own_cell + std::string(R"(
      st.shared.u32 [%r2], %t; mov.u32 %r3, 64;
    round:
      bar.sync 0;
      setp.ge.u32 %p0, %t, %r3; @%p0 bra idle;
      mad.lo.u32 %r4, %r3, 4, %r2; ld.shared.u32 %r4, [%r4]; ld.shared.u32 %r5, [%r2];
      add.u32 %r5, %r5, %r4; st.shared.u32 [%r2], %r5;
    idle:
      shr.u32 %r3, %r3, 1; setp.ne.u32 %p0, %r3, 0; @%p0 bra round;
      bar.sync 0; ld.shared.u32 %r0, [cells];)");
  EXPECT_THAT(results(tree_sum, 128, cells), testing::Each(127 * 128 / 2));
}

TEST_F(Barriers, DoNotWaitForThreadsThatHaveExited) {
  EXPECT_OK(run("setp.ge.u32 %p0, %t, 40; @%p0 exit; bar.sync 0;", 96));
}

TEST_F(Barriers, MustBeTheSameForAllThreads) {
  for (const int split : {7, 32}) {
    reopen();
    const std::string body = message(
        "setp.lt.u32 %p0, %t, {}; @%p0 bra other; bar.sync 0; ret; other: bar.sync 0;", split);
    EXPECT_FAILS(run(body, 64), Status::launch_failed, "other threads wait at the barrier");
  }
}

TEST_F(Shuffles, ReadTheLaneThatTheirModeNames) {
  const auto expect = [&](const char* mode, const char* operands, uint32_t (*source)(uint32_t)) {
    EXPECT_EQ(results(message("shfl.sync.{}.b32 %r0, %t, {}, -1;", mode, operands), 64),
              tabulate(64, source))
        << mode << " " << operands;
  };
  expect("bfly", "5, 31", [](uint32_t t) { return t ^ 5; });
  expect("down", "3, 31", [](uint32_t t) { return t % 32 < 29 ? t + 3 : t; });
  expect("up", "3, 0", [](uint32_t t) { return t % 32 >= 3 ? t - 3 : t; });
  expect("idx", "9, 31", [](uint32_t t) { return t / 32 * 32 + 9; });
  // In segments of eight lanes.
  expect("idx", "9, 0x181f", [](uint32_t t) { return t / 8 * 8 + 1; });
  expect("down", "3, 0x181f", [](uint32_t t) { return t % 8 < 5 ? t + 3 : t; });
}

TEST_F(Shuffles, ReadBeforeTheyWrite) {
  EXPECT_EQ(results("mov.u32 %r0, %t; shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1;", 32),
            tabulate(32, [](uint32_t t) { return t ^ 1; }));
}

TEST_F(Shuffles, LetTeamsWithinAWarpGoTheirOwnWays) {
  // The team of four with the number n sums its values n + 1 times over.
  const char* body = R"(
      mov.u32 %r1, %laneid; and.b32 %r1, %r1, 28; shl.b32 %r2, 15, %r1; mov.u32 %r0, %t;
    again:
      shfl.sync.bfly.b32 %r3, %r0, 2, 31, %r2; add.u32 %r0, %r0, %r3;
      shfl.sync.bfly.b32 %r3, %r0, 1, 31, %r2; add.u32 %r0, %r0, %r3;
      sub.s32 %r1, %r1, 4; setp.ge.s32 %p0, %r1, 0; @%p0 bra again;)";
  EXPECT_EQ(results(body, 32),
            tabulate(32, [](uint32_t t) { return (t / 4 * 16 + 6) << (t / 4 * 2); }));
}

TEST_F(Shuffles, WaitForMembersThatTakeADetour) {
  const char* body = R"(
      mov.u32 %r1, %t; setp.lt.u32 %p0, %t, 16; @%p0 bra detour;
    meet:
      shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra done;
    detour:
      add.u32 %r1, %r1, 100; bra meet;
    done:)";
  EXPECT_EQ(results(body, 32), tabulate(32, [](uint32_t t) { return t < 16 ? t + 16 : t + 84; }));
}

TEST_F(Shuffles, GivePoisonFromALaneThatIsAbsent) {
  EXPECT_THAT(results("shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;", 3),
              testing::ElementsAre(1, 0, 0xffffffff));
}

TEST_F(Shuffles, FaultForALaneOutsideItsOwnMask) {
  EXPECT_FAILS(run("shfl.sync.bfly.b32 %r0, %t, 1, 31, 0xffff;", 32), Status::launch_failed,
               "thread (16, 0, 0): the lane is not in its own member mask");
}

TEST_F(Shuffles, FaultWhenAMemberNeverComes) {
  EXPECT_FAILS(
      run("setp.lt.u32 %p0, %t, 8; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; bar.sync 0;", 32),
      Status::launch_failed, "only the lanes 0x000000ff arrive");
}

}  // namespace
}  // namespace fake_cuda
