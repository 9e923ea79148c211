#pragma once

// Include this file before Highway. Every instruction set costs a copy of each loop, so CPUs older
// than AVX2 share the portable one.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_ALL_SVE_TARGETS)
#define HWY_ALL_SVE_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
