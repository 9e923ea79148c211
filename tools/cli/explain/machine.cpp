#include "tools/cli/explain/machine.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstring>
#include <limits>
#include <vector>

#include "runtime/support/host_vectors.h"

namespace relight {
namespace {

/// The least seconds that `work` takes when it is repeated for a while.
template <class Work>
double best_time(const Work& work) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds patience(20);
  constexpr int fewest_attempts = 3;
  double least = std::numeric_limits<double>::infinity();
  const Clock::time_point end = Clock::now() + patience;
  for (int attempt = 0; attempt < fewest_attempts || Clock::now() < end; ++attempt) {
    const Clock::time_point start = Clock::now();
    work();
    least = std::min(least, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return least;
}

}  // namespace

double Machine::peak() {
  constexpr int64_t multiply_adds = int64_t{1} << 25;
  if (peak_ > 0) return peak_;
  const ThreadPool::Scope scope(pool_.get());
  const double seconds = best_time([&] {
    parallel_for(pool_->threads(), 1, [](int64_t begin, int64_t end) {
      spin_multiply_adds(multiply_adds * (end - begin));
    });
  });
  return peak_ = static_cast<double>(multiply_adds * pool_->threads()) / seconds;
}

double Machine::bandwidth(double bytes) {
  constexpr double smallest = 16 << 10;
  constexpr double largest = 128 << 20;
  constexpr int64_t bytes_per_task = 64 << 10;
  const auto size = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp(bytes, smallest, largest))));
  double& speed = bandwidths_[size];
  if (speed > 0) return speed;
  const ThreadPool::Scope scope(pool_.get());
  std::vector<char> memory(size);
  const int64_t half = size / 2;
  const double seconds = best_time([&] {
    parallel_for(half, bytes_per_task, [&](int64_t begin, int64_t end) {
      std::memcpy(&memory[half + begin], &memory[begin], end - begin);
    });
  });
  return speed = static_cast<double>(size) / seconds;
}

}  // namespace relight
