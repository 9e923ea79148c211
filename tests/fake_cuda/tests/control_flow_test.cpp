#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using ControlFlow = DeviceFixture;

TEST_F(ControlFlow, GuardsLeaveOtherLanesAlone) {
  const char* body = R"(
    mov.u32 %r0, 1; setp.lt.u32 %p0, %t, 5;
    @%p0 add.u32 %r0, %r0, 10;
    @!%p0 add.u32 %r0, %r0, 20;)";
  EXPECT_EQ(results(body, 40), tabulate(40, [](uint32_t t) { return t < 5 ? 11 : 21; }));
}

TEST_F(ControlFlow, EachLaneLeavesALoopInItsOwnTime) {
  const char* collatz_steps = R"(
      mov.u32 %r0, 0; add.u32 %r1, %t, 1;
    again:
      setp.eq.u32 %p0, %r1, 1; @%p0 bra done;
      add.u32 %r0, %r0, 1;
      and.b32 %r2, %r1, 1; setp.eq.u32 %p1, %r2, 1; @%p1 bra odd;
      shr.u32 %r1, %r1, 1; bra again;
    odd:
      mad.lo.u32 %r1, %r1, 3, 1; bra again;
    done:)";
  EXPECT_EQ(results(collatz_steps, 70), tabulate(70, [](uint32_t t) {
              uint32_t steps = 0;
              for (uint32_t n = t + 1; n != 1; n = n % 2 == 1 ? 3 * n + 1 : n / 2) ++steps;
              return steps;
            }));
}

TEST_F(ControlFlow, AThreadThatReturnsWritesNothing) {
  EXPECT_THAT(results("setp.eq.u32 %p0, %t, 1; @%p0 ret; mov.u32 %r0, %t;", 3),
              testing::ElementsAre(0, 0xffffffff, 2));
}

TEST_F(ControlFlow, CallsPassArgumentsAndReturnEarly) {
  const char* function = R"(
    .func (.param .b32 result) clamp(.param .b32 value) {
      .reg .pred %p; .reg .b32 %r<2>;
      ld.param.b32 %r1, [value]; st.param.b32 [result+0], %r1;
      setp.lt.u32 %p, %r1, 3; @%p ret;
      st.param.b32 [result+0], 3; ret;
    })";
  const char* body = R"(
    { .param .b32 in; .param .b32 out; st.param.b32 [in+0], %t;
      call.uni (out), clamp, (in); ld.param.b32 %r1, [out+0]; }
    { .param .b32 in; .param .b32 out; st.param.b32 [in+0], 9;
      call.uni (out), clamp, (in); ld.param.b32 %r2, [out+0]; }
    mad.lo.u32 %r0, %r2, 10, %r1;)";
  EXPECT_THAT(results(body, 5, function), testing::ElementsAre(30, 31, 32, 33, 33));
}

TEST_F(ControlFlow, EveryPointOfTheGridRunsOnce) {
  const Handle kernel = load(module_around(R"(
    mov.u32 %r0, %ctaid.z;
    mov.u32 %r1, %nctaid.y; mov.u32 %r2, %ctaid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
    mov.u32 %r1, %nctaid.x; mov.u32 %r2, %ctaid.x; mad.lo.u32 %r0, %r0, %r1, %r2;
    mov.u32 %r1, %ntid.z; mov.u32 %r2, %tid.z; mad.lo.u32 %r0, %r0, %r1, %r2;
    mov.u32 %r1, %ntid.y; mov.u32 %r2, %tid.y; mad.lo.u32 %r0, %r0, %r1, %r2;
    mov.u32 %r1, %ntid.x; mad.lo.u32 %r0, %r0, %r1, %t;
    mad.wide.u32 %d0, %r0, 4, %data;
    ld.global.u32 %r1, [%d0]; add.u32 %r1, %r1, %r0; st.global.u32 [%d0], %r1;)"));
  const uint32_t count = 2 * 3 * 4 * 5 * 3 * 7;
  Address data = upload(std::vector<uint32_t>(count, 1));
  void* arguments[] = {&data};
  EXPECT_OK(cuLaunchKernel(kernel, 2, 3, 4, 5, 3, 7, 0, stream, arguments, nullptr));
  EXPECT_EQ(download<uint32_t>(data, count), tabulate(count, [](uint32_t i) { return i + 1; }));
}

TEST_F(ControlFlow, ATrapFailsTheLaunch) {
  EXPECT_FAILS(run("setp.eq.u32 %p0, %t, 33; @%p0 trap;", 64), Status::launch_failed,
               "thread (33, 0, 0): the kernel trapped");
}

}  // namespace
}  // namespace fake_cuda
