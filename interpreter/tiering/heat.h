#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "interpreter/tiering/call_class.h"

namespace relight {

/// Counts the recent runs that wanted better code, by the key of that code. All counts halve at
/// intervals, so a key's heat tells its share of the present traffic and not of the history. The
/// table has a fixed size and no lock: threads may lose each other's counts.
class HeatTable {
 public:
  /// Returns the key's heat after these runs.
  int64_t add(ClassKey key, int64_t runs = 1);
  int64_t heat(ClassKey key) const;
  void clear(ClassKey key);

  /// How often heat was added so far.
  int64_t additions() const { return additions_.load(std::memory_order_relaxed); }

 private:
  struct Counter {
    std::atomic<ClassKey> key = 0;
    std::atomic<int64_t> heat = 0;
  };
  /// A new key takes the coldest counter of its set, so hot keys do not displace each other.
  using Set = std::array<Counter, 4>;

  Counter* find(ClassKey key) const;

  mutable std::array<Set, 64> sets_;
  std::atomic<int64_t> additions_ = 0;
};

}  // namespace relight
