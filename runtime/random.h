#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <random>
#include <utility>

#include "runtime/twister.h"

namespace relight {

/// Gives the numbers that PyTorch's CPU generator gives after `torch.manual_seed`.
class Generator {
 public:
  /// As in PyTorch, only the seed's lower half counts.
  explicit Generator(uint64_t seed) : twister_(static_cast<uint32_t>(seed)) {}

  uint32_t bits32() { return twister_(); }
  uint64_t bits64() {
    const uint64_t upper = bits32();
    return upper << 32 | bits32();
  }

  // Each of these is in [0, 1).
  float unit_float() { return static_cast<float>(bits32() % (1U << 24)) * 0x1p-24F; }
  double unit_double() { return static_cast<double>(bits64() % (uint64_t{1} << 53)) * 0x1p-53; }

  /// The Box-Muller transform makes two at once, and the second serves the next call.
  double normal() {
    if (spare_normal_) return *std::exchange(spare_normal_, std::nullopt);
    const double angle = 2 * std::numbers::pi * unit_double();
    const double radius = std::sqrt(-2 * std::log1p(-unit_double()));
    spare_normal_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }

  MersenneTwister& twister() { return twister_; }

 private:
  MersenneTwister twister_;
  std::optional<double> spare_normal_;
};

/// What random operators on the calling thread draw from. Unpredictable until it is seeded.
inline Generator& random_generator() {
  thread_local Generator generator(std::random_device{}());
  return generator;
}

inline void seed_random_generator(uint64_t seed) { random_generator() = Generator(seed); }

/// When it dies, the calling thread's generator is as it was before.
class KeptGenerator {
 public:
  KeptGenerator() = default;
  KeptGenerator(const KeptGenerator&) = delete;
  KeptGenerator& operator=(const KeptGenerator&) = delete;
  ~KeptGenerator() { random_generator() = kept_; }

 private:
  const Generator kept_ = random_generator();
};

}  // namespace relight
