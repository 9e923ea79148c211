#include "tests/fake_cuda/tests/device_fixture.h"

namespace fake_cuda {
namespace {

using Integers = DeviceFixture;

TEST_F(Integers, WrapAtTheirOwnWidth) {
  expect_results({
      {"add.s16 %h0, 0x7fff, 1;", 0x8000},
      {"sub.s32 %r0, 0, 1;", 0xffffffff},
      {"mul.lo.s64 %d0, 0x100000001, 0x100000001;", 0x200000001},
      {"neg.s32 %r0, 5;", 0xfffffffb},
      {"abs.s16 %h0, -7;", 7},
      {"abs.s32 %r0, 0x80000000;", 0x80000000},
      {"add.u32 %r1, 0xffffffff, 1; setp.eq.u32 %p0, %r1, 0;", 1},
      {"add.u32 %r1, 0xffffffff, 3; shr.u32 %r0, %r1, 1;", 1},
  });
}

TEST_F(Integers, MultiplyBySignedness) {
  expect_results({
      {"mul.hi.s32 %r0, -2, 3;", 0xffffffff},
      {"mul.hi.u32 %r0, 0xfffffffe, 3;", 2},
      {"mul.hi.s16 %h0, -256, 512;", 0xfffe},
      {"mul.hi.s64 %d0, -2, 3;", 0xffffffffffffffff},
      {"mul.hi.u64 %d0, -2, 3;", 2},
      {"mul.wide.s32 %d0, -2, 3;", 0xfffffffffffffffa},
      {"mul.wide.u32 %d0, 0xfffffffe, 3;", 0x2fffffffa},
      {"mad.lo.s32 %r0, 6, 7, -2;", 40},
      {"mad.wide.u16 %r0, 0xffff, 2, 2;", 0x20000},
  });
}

TEST_F(Integers, DivideTowardZero) {
  expect_results({
      {"div.s32 %r0, -7, 2;", 0xfffffffd},
      {"rem.s32 %r0, -7, 2;", 0xffffffff},
      {"div.u16 %h0, 0xfff9, 2;", 0x7ffc},
      {"rem.u64 %d0, -1, 10;", 5},
      {"div.s64 %d0, 0x8000000000000000, -1;", 0x8000000000000000},
      {"rem.s64 %d0, 0x8000000000000000, -1;", 0},
      {"mov.u32 %r1, 0; div.u32 %r0, 1, %r1;", 0xffffffff},
  });
}

TEST_F(Integers, PassTheCarryOn) {
  expect_results({
      {"add.cc.u32 %r1, 0xffffffff, 1; addc.u32 %r0, 5, 0;", 6},
      {"add.cc.u32 %r1, 0xfffffffe, 1; addc.u32 %r0, 5, 0;", 5},
      {"add.cc.u64 %d1, -1, 1; addc.cc.u64 %d1, -1, 0; addc.u64 %d0, 0, 0;", 1},
      {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4},
      {"mad.lo.cc.u32 %r1, 0xffffffff, 3, 3; madc.hi.u32 %r0, 0xffffffff, 3, 0;", 3},
  });
}

TEST_F(Integers, CompareBySignedness) {
  expect_results({
      {"setp.lt.s32 %p0, -1, 1;", 1},
      {"setp.lt.u32 %p0, -1, 1;", 0},
      {"setp.hs.u64 %p0, 4, 4;", 1},
      {"setp.lo.u64 %p0, 4, 4;", 0},
      {"setp.ne.b16 %p0, 1, 2;", 1},
      {"min.s16 %h0, -1, 1;", 0xffff},
      {"min.u16 %h0, 0xffff, 1;", 1},
      {"max.s64 %d0, -1, 1;", 1},
      {"setp.gt.s32 %p1, 1, 2; not.pred %p2, %p1; selp.b32 %r0, 3, 4, %p2;", 3},
  });
}

TEST_F(Integers, ShiftEverythingOutBeyondTheirWidth) {
  expect_results({
      {"shl.b32 %r0, 3, 31;", 0x80000000},
      {"shl.b32 %r0, 1, 32;", 0},
      {"shl.b64 %d0, 1, 64;", 0},
      {"shr.u16 %h0, 0x8000, 15;", 1},
      {"shr.u64 %d0, -1, 200;", 0},
      {"shr.s32 %r0, -8, 1;", 0xfffffffc},
      {"shr.s32 %r0, -8, 200;", 0xffffffff},
      {"shf.l.wrap.b32 %r0, 0xab000000, 0x12, 40;", 0x12ab},
      {"shf.r.clamp.b32 %r0, 1, 2, 40;", 2},
  });
}

TEST_F(Integers, HaveFieldsAndBytes) {
  expect_results({
      {"and.b32 %r1, 12, 10; or.b32 %r1, %r1, 1; xor.b32 %r0, %r1, 3;", 10},
      {"bfe.u32 %r0, 0x1280, 4, 8;", 0x28},
      {"bfe.s32 %r0, 0x1280, 0, 8;", 0xffffff80},
      {"bfe.s32 %r0, 0x80000000, 28, 8;", 0xfffffff8},
      {"bfi.b32 %r0, 0x1ab, 0xffff0000, 12, 8;", 0xfffab000},
      {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8714;", 0xff771144},
      {"clz.b32 %r0, 0;", 32},
      {"clz.b64 %r0, 1;", 63},
      {"popc.b32 %r0, -1;", 32},
      {"brev.b32 %r0, 3;", 0xc0000000},
      {"mov.b16 %h1, -2; mov.b16 %h2, 1; mov.b32 %r0, {%h1, %h2};", 0x1fffe},
      {"mov.b64 %d1, 0x200000001; mov.b64 {%r1, %r0}, %d1;", 2},
  });
}

}  // namespace
}  // namespace fake_cuda
