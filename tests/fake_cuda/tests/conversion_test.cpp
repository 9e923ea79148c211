#include <utility>

#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Conversions = DeviceFixture;

TEST_F(Conversions, ExtendByTheSourceType) {
  expect_results({
      {"mov.b32 %r1, -2; cvt.s64.s32 %d0, %r1;", 0xfffffffffffffffe},
      {"mov.b32 %r1, -2; cvt.u64.u32 %d0, %r1;", 0xfffffffe},
      {"mov.b32 %r1, 0x180; cvt.s32.s8 %r0, %r1;", 0xffffff80},
      {"mov.b64 %d1, 0x12345; cvt.u16.u64 %h0, %d1;", 0x2345},
      {"mov.b32 %r1, -5; cvt.sat.u16.s32 %h0, %r1;", 0},
      {"mov.b32 %r1, -40000; cvt.sat.s16.s32 %h0, %r1;", 0x8000},
      {"st.global.u8 [%data], 0x80; ld.global.s8 %h0, [%data];", 0xff80},
      {"st.global.u8 [%data], 0x80; ld.global.u8 %h0, [%data];", 0x80},
  });
}

TEST_F(Conversions, RoundToWholeNumbers) {
  // 2.5 and -2.5.
  expect_results({
      {"cvt.rni.s32.f32 %r0, 0f40200000;", 2},
      {"cvt.rpi.s32.f32 %r0, 0f40200000;", 3},
      {"cvt.rzi.s32.f32 %r0, 0fC0200000;", 0xfffffffe},
      {"cvt.rmi.s32.f32 %r0, 0fC0200000;", 0xfffffffd},
      {"cvt.rni.f32.f32 %r0, 0fC0200000;", 0xc0000000},
      {"cvt.rpi.f64.f64 %d0, 0dBFE0000000000000;", 0x8000000000000000},
  });
}

TEST_F(Conversions, ClampToTheIntegerType) {
  expect_results({
      {"cvt.rzi.s32.f32 %r0, 0f4F000000;", 0x7fffffff},
      {"cvt.rzi.u32.f32 %r0, 0f4F000000;", 0x80000000},
      {"cvt.rzi.u32.f32 %r0, 0fBF800000;", 0},
      {"cvt.rzi.s16.f32 %h0, 0fFF800000;", 0x8000},
      {"cvt.rzi.u64.f64 %d0, 0d7FF0000000000000;", 0xffffffffffffffff},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rzi.s64.f32 %d0, 0f7FC00000;", 0x8000000000000000},
      {"cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 0x80000000},
  });
}

TEST_F(Conversions, RoundAnIntegerOnce) {
  expect_results({
      {"mov.b32 %r1, 0x1000001; cvt.rn.f32.s32 %r0, %r1;", 0x4b800000},
      {"mov.b32 %r1, 0x1000001; cvt.rp.f32.s32 %r0, %r1;", 0x4b800001},
      {"mov.b64 %d1, -1; cvt.rn.f32.u64 %r0, %d1;", 0x5f800000},
      {"mov.b64 %d1, -1; cvt.rz.f64.u64 %d0, %d1;", 0x43efffffffffffff},
      {"mov.b64 %d1, -1; cvt.rn.f64.s64 %d0, %d1;", 0xbff0000000000000},
      {"mov.b64 %d1, 0; cvt.rm.f32.s64 %r0, %d1;", 0},
      // By way of a double these would be ties.
      {"mov.b64 %d1, 0x4000004000000001; cvt.rn.f32.s64 %r0, %d1;", 0x5e800001},
      {"mov.b64 %d1, -0x4000004000000001; cvt.rn.f32.s64 %r0, %d1;", 0xde800001},
  });
}

TEST_F(Conversions, NarrowFloats) {
  expect_results({
      {"cvt.rn.f32.f64 %r0, 0d3FF0000010000000;", 0x3f800000},
      {"cvt.rn.f32.f64 %r0, 0d3FF0000010000001;", 0x3f800001},
      {"cvt.rn.f16.f32 %h0, 0f477FEFFF;", 0x7bff},
      {"cvt.rn.f16.f32 %h0, 0f477FF000;", 0x7c00},
      {"cvt.rz.f16.f32 %h0, 0f7F000000;", 0x7bff},
      {"cvt.rp.f16.f32 %h0, 0fFF000000;", 0xfbff},
      {"cvt.rn.f16.f32 %h0, 0f33000000;", 0},
      {"cvt.rn.f16.f32 %h0, 0f33000001;", 1},
      {"cvt.rn.f16.f64 %h0, 0d3FF0020000000001;", 0x3c01},
      {"cvt.rn.bf16.f32 %h0, 0f3F808000;", 0x3f80},
      {"cvt.rn.bf16.f32 %h0, 0f3F818000;", 0x3f82},
      {"cvt.rn.bf16.f32 %h0, 0fFF800001;", 0x7fff},
      {"cvt.rn.bf16x2.f32 %r0, 0f3F800000, 0fC0000000;", 0x3f80c000},
  });
}

TEST_F(Conversions, WidenFloatsExactly) {
  expect_results({
      {"mov.b16 %h1, 0x8001; cvt.f32.f16 %r0, %h1;", 0xb3800000},
      {"mov.b16 %h1, 0x7c00; cvt.f64.f16 %d0, %h1;", 0x7ff0000000000000},
      {"mov.b16 %h1, 0x0001; cvt.f32.bf16 %r0, %h1;", 0x10000},
      {"cvt.f64.f32 %d0, 0f00000001;", 0x36a0000000000000},
  });
}

TEST_F(Conversions, BringEverySixteenBitFloatBack) {
  for (const auto& [type, infinity] : {std::pair{"f16", 0x7c00U}, {"bf16", 0x7f80U}}) {
    const Address data = allocate(0x10000 * sizeof(uint32_t));
    enqueue(message(R"(
      mov.u32 %r1, %ctaid.x; mad.lo.u32 %r1, %r1, 256, %t; cvt.u16.u32 %h0, %r1;
      cvt.f32.{0} %r2, %h0; cvt.rn.{0}.f32 %h0, %r2; cvt.u32.u16 %r0, %h0;
      mad.wide.u32 %d0, %r1, 4, %data; st.global.u32 [%d0], %r0;)",
                    type),
            data, 256, 256);
    EXPECT_EQ(download<uint32_t>(data, 0x10000),
              tabulate(0x10000,
                       [&](uint32_t bits) { return (bits & 0x7fff) > infinity ? 0x7fff : bits; }))
        << type;
  }
}

}  // namespace
}  // namespace fake_cuda
