#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Floats = DeviceFixture;

// In single precision 3F800000 is 1, 33800000 is half of its last place, and 7FC00001 is a NaN.

TEST_F(Floats, RoundInTheirOwnDirection) {
  expect_results({
      {"add.rn.f32 %r0, 0f3F800000, 0f33800000;", 0x3f800000},
      {"add.rn.f32 %r0, 0f3F800001, 0f33800000;", 0x3f800002},
      {"add.rp.f32 %r0, 0f3F800000, 0f33800000;", 0x3f800001},
      {"add.rz.f32 %r0, 0fBF800000, 0fB3800000;", 0xbf800000},
      {"add.rm.f32 %r0, 0fBF800000, 0fB3800000;", 0xbf800001},
      {"add.rp.f32 %r1, %r1, %r1; add.rn.f32 %r0, 0f3F800000, 0f33800000;", 0x3f800000},
      {"sub.rm.f32 %r0, 0f3F800000, 0f3F800000;", 0x80000000},
      {"mul.rz.f32 %r0, 0f7F000000, 0f7F000000;", 0x7f7fffff},
      {"div.rn.f32 %r0, 0f3F800000, 0f40400000;", 0x3eaaaaab},
      {"div.rz.f32 %r0, 0f3F800000, 0f40400000;", 0x3eaaaaaa},
      {"rcp.rp.f64 %d0, 0d4008000000000000;", 0x3fd5555555555556},
      {"sqrt.rn.f64 %d0, 0d4000000000000000;", 0x3ff6a09e667f3bcd},
  });
}

TEST_F(Floats, RoundAFusedProductOnce) {
  expect_results({
      {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"mul.rn.f32 %r1, 0f3F800001, 0f3F800001; add.rn.f32 %r0, %r1, 0fBF800002;", 0},
  });
}

TEST_F(Floats, KeepSubnormalsUnlessToldToFlush) {
  expect_results({
      {"add.rn.f32 %r0, 0f00000001, 0f00000001;", 2},
      {"add.rn.ftz.f32 %r0, 0f00400000, 0f00400000;", 0},
      {"mul.rn.ftz.f32 %r0, 0f80800000, 0f3F000000;", 0x80000000},
      {"setp.eq.ftz.f32 %p0, 0f00000001, 0f00000000;", 1},
  });
}

TEST_F(Floats, SaturateToTheUnitInterval) {
  expect_results({
      {"add.rn.sat.f32 %r0, 0f3F800000, 0f3F800000;", 0x3f800000},
      {"cvt.sat.f32.f32 %r0, 0f3F000000;", 0x3f000000},
      {"cvt.sat.f32.f32 %r0, 0fBF000000;", 0},
      {"cvt.sat.f32.f32 %r0, 0f7FC00001;", 0},
  });
}

TEST_F(Floats, TreatNanAndSignedZeroAsPtxDoes) {
  expect_results({
      {"add.rn.f32 %r0, 0fFFC00001, 0f3F800000;", 0x7fffffff},
      {"max.f32 %r0, 0f7FC00001, 0f3F800000;", 0x3f800000},
      {"min.f64 %d0, 0d3FF0000000000000, 0d7FF8000000000000;", 0x3ff0000000000000},
      {"max.NaN.f32 %r0, 0f3F800000, 0f7FC00001;", 0x7fffffff},
      {"max.f32 %r0, 0f80000000, 0f00000000;", 0},
      {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
      {"neg.f32 %r0, 0f00000000;", 0x80000000},
      {"abs.f32 %r0, 0f80000000;", 0},
      {"copysign.f32 %r0, 0f80000000, 0f7FC00001;", 0xffc00001},
      {"setp.eq.f32 %p0, 0f80000000, 0f00000000;", 1},
      {"setp.ne.f32 %p0, 0f7FC00001, 0f3F800000;", 0},
      {"setp.neu.f32 %p0, 0f7FC00001, 0f3F800000;", 1},
      {"setp.geu.f32 %p0, 0f00000000, 0f3F800000;", 0},
      {"setp.nan.f32 %p0, 0f3F800000, 0f7FC00001;", 1},
      {"setp.num.f32 %p0, 0f3F800000, 0f7FC00001;", 0},
  });
}

TEST_F(Floats, HaveTheApproximationsOfLibdevice) {
  expect_results({
      {"ex2.approx.ftz.f32 %r0, 0f40400000;", 0x41000000},
      {"lg2.approx.f32 %r0, 0f41000000;", 0x40400000},
      {"rsqrt.approx.f32 %r0, 0f40800000;", 0x3f000000},
      {"rcp.approx.ftz.f64 %d0, 0d4000000000000000;", 0x3fe0000000000000},
      {"div.approx.f32 %r0, 0f3F800000, 0f80000000;", 0xff800000},
  });
}

TEST_F(Floats, ComputeInSixteenBits) {
  expect_results({
      {"mov.b16 %h1, 0x3c00; mov.b16 %h2, 0x1000; add.rn.f16 %h0, %h1, %h2;", 0x3c00},
      {"mov.b16 %h1, 0x3c01; mov.b16 %h2, 0x1000; add.rn.f16 %h0, %h1, %h2;", 0x3c02},
      {"mov.b16 %h1, 0x7bff; add.rn.f16 %h0, %h1, %h1;", 0x7c00},
      {"mov.b16 %h1, 0x4000; fma.rn.bf16 %h0, %h1, %h1, %h1;", 0x40c0},
      {"mov.b32 %r1, 0x4200c000; mul.rn.f16x2 %r0, %r1, %r1;", 0x48804400},
      {"mov.b32 %r1, 0x3f80c000; neg.bf16x2 %r0, %r1;", 0xbf804000},
      {"mov.b32 %r1, 0x3c007e00; setp.eq.f16x2 %p0|%p1, %r1, %r1;", 0},
      {"mov.b32 %r1, 0x3c007e00; setp.eq.f16x2 %p1|%p0, %r1, %r1;", 1},
  });
}

}  // namespace
}  // namespace fake_cuda
