#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "runtime/tensor.h"

namespace relight::stress {

/// Gives the same throws for a seed with any standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int below(int limit) { return static_cast<int>(engine_() % limit); }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

  /// A tensor of elements between -3 and 3, or of small integers. An unusual one is not contiguous.
  Tensor tensor(DType dtype, const Sizes& sizes, bool is_unusual);

 private:
  std::mt19937_64 engine_;
};

}  // namespace relight::stress
