#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace fake_cuda {

inline constexpr unsigned warp_size = 32;

/// What a register holds in one lane. The bits above the width of its value mean nothing, so
/// wrapping arithmetic is the same for all integer types, and readers cut to their own width.
using Bits = uint64_t;

/// A register in every lane of a warp.
using Lanes = std::array<Bits, warp_size>;

/// A set of lanes.
using Mask = uint32_t;

inline constexpr Mask all_lanes = ~Mask{0};

/// The value of a register that PTX leaves undefined. Like poisoned memory, it reads as a NaN.
inline constexpr Bits undefined = ~Bits{0};

inline Mask lane_bit(unsigned lane) { return Mask{1} << lane; }

template <class Function>
void for_each_lane(Mask lanes, Function function) {
  for (; lanes != 0; lanes &= lanes - 1) function(static_cast<unsigned>(std::countr_zero(lanes)));
}

}  // namespace fake_cuda
