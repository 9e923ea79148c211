#pragma once

// What this machine can do at best, as measured now with the threads that kernels have.

#include <cstdint>
#include <map>
#include <memory>

#include "runtime/support/thread_pool.h"

namespace relight {

class Machine {
 public:
  explicit Machine(int threads) : pool_(ThreadPool::shared(threads)) {}

  /// Multiply-adds of float32 a second.
  double peak();
  /// The bytes a second, read and written together, of a copy that touches about so many. Small
  /// copies stay in a cache.
  double bandwidth(double bytes);

 private:
  std::shared_ptr<ThreadPool> pool_;
  double peak_ = 0;
  std::map<int64_t, double> bandwidths_;
};

}  // namespace relight
