#pragma once

#include <atomic>

namespace relight {

/// Whether a storage, a list or an attribute is still as the model's file had it. The optimizer
/// may then treat it as a constant, behind a guard that reads this flag. The first write ends it
/// for good.
class Constancy {
 public:
  bool holds() const { return holds_.load(std::memory_order_relaxed); }
  void begin() { holds_.store(true, std::memory_order_relaxed); }
  void end() { holds_.store(false, std::memory_order_relaxed); }

 private:
  std::atomic<bool> holds_ = false;
};

}  // namespace relight
