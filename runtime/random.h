#pragma once

#include <random>

namespace relight {

/// What random operators on the calling thread draw from. Unpredictable until it is seeded.
inline std::mt19937_64& random_generator() {
  thread_local std::mt19937_64 generator(std::random_device{}());
  return generator;
}

}  // namespace relight
