#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

namespace relight {

/// Gives the words that `std::mt19937` does. Unlike that, it shows its state, from which a GPU can
/// go on.
class MersenneTwister {
 public:
  /// Each word follows from three of the `window` words before it: the two oldest, and the
  /// `middle`.
  static constexpr int64_t window = 624;
  static constexpr int64_t middle = 397;
  static constexpr uint32_t top_bit = 0x8000'0000;
  static constexpr uint32_t twist = 0x9908'b0df;
  /// A word is then mixed with masked shifts of itself. A negative one goes to the right.
  static constexpr std::array<std::pair<int, uint32_t>, 4> tempering = {
      {{-11, ~0U}, {7, 0x9d2c'5680}, {15, 0xefc6'0000}, {-18, ~0U}}};

  explicit MersenneTwister(uint32_t seed) {
    for (uint32_t number = 1; uint32_t& word : std::span(words_).subspan(window)) {
      word = seed;
      seed = 1812433253 * (seed ^ seed >> 30) + number++;
    }
  }

  uint32_t operator()() {
    if (used_ == window) refill();
    uint32_t word = words_[window + used_++];
    for (const auto& [shift, mask] : tempering)
      word ^= (shift > 0 ? word << shift : word >> -shift) & mask;
    return word;
  }

  /// The words before the next one, oldest first and untempered.
  std::span<const uint32_t> state() const { return std::span(words_).subspan(used_, window); }

  /// This takes a small part of the time that drawing the words would.
  void skip(int64_t count) {
    while (count > 0) {
      if (used_ == window) refill();
      const int64_t step = std::min(count, window - used_);
      used_ += step;
      count -= step;
    }
  }

 private:
  void refill() {
    std::copy_n(words_.begin() + window, window, words_.begin());
    for (int64_t at = 0; at < window; ++at) {
      const uint32_t joined = (words_[at] & top_bit) | (words_[at + 1] & ~top_bit);
      words_[at + window] = words_[at + middle] ^ joined >> 1 ^ (-(joined & 1) & twist);
    }
    used_ = 0;
  }

  /// One window, and the words that follow it, of which `used_` have been drawn.
  std::array<uint32_t, 2 * window> words_{};
  int64_t used_ = window;
};

}  // namespace relight
