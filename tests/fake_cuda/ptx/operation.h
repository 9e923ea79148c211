#pragma once

#include <array>
#include <bit>
#include <functional>
#include <type_traits>
#include <utility>

#include "tests/fake_cuda/ptx/lanes.h"

namespace fake_cuda {

template <class T>
T from_bits(Bits bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
Bits to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<Bits>(value);
  } else {
    return static_cast<Bits>(value);
  }
}

/// A function of single values, applied across a warp's lanes. The types of its parameters say how
/// it reads registers.
struct Operation {
  using Sources = std::array<const Bits*, 4>;

  size_t arity;
  std::function<void(Lanes&, const Sources&, Mask)> apply;

  /// Implicit, so that an instruction's meaning is a plain lambda.
  template <class Function>
  Operation(Function function) : Operation(function, &Function::operator()) {}

 private:
  template <class Function, class Result, class... Parameters>
  Operation(Function function, Result (Function::*)(Parameters...) const)
      : arity(sizeof...(Parameters)),
        apply(across_lanes<Parameters...>(function, std::index_sequence_for<Parameters...>())) {}

  template <class... Parameters, class Function, size_t... Index>
  static auto across_lanes(Function function, std::index_sequence<Index...>) {
    return [function](Lanes& result, const Sources& sources, Mask lanes) {
      const auto at = [function, sources](unsigned lane) {
        return to_bits(function(from_bits<Parameters>(sources[Index][lane])...));
      };
      if (lanes != all_lanes) {
        return for_each_lane(lanes, [&](unsigned lane) { result[lane] = at(lane); });
      }
      // A copy aliases no source, so the loop vectorizes.
      Lanes values;
      for (unsigned lane = 0; lane < warp_size; ++lane) values[lane] = at(lane);
      result = values;
    };
  }
};

}  // namespace fake_cuda
